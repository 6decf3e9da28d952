"""mansf as a qlib model. In a workflow's YAML, it is `class: MansfModel` with `module_path: mansf.qlib`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd
from qlib.data import D
from qlib.data.dataset.handler import DataHandlerLP
from qlib.model.base import Model

from ._market import Market
from ._run import Run
from ._tables import Table
from ._tasks import warn
from ._training import train
from .errors import DataError
from .options import TrainOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

FIELDS = ("high", "low", "close", "volume")
# The built-in features look back about a year, so prices start this long before the dataset does.
HISTORY = pd.DateOffset(years=2)
# Below this rank correlation, a dataset's label is not the return that the model learns.
SAME_LABEL = 0.95


class MansfModel(Model):  # type: ignore[misc]
    """Ranks each day's instruments by the dataset's features, mansf's own, and any posts and relations.

    Prices come from qlib's provider. The model learns the return from the next close to the close `horizon` days
    later, which by default is the label of Alpha158 and Alpha360. It does not train on the dataset's own label, and
    warns if that is another one. An instrument counts only on the days on which the dataset has it.

    Args:
        posts, relations: as for `mansf.Market`.
        options: those of `mansf.train`. The segments "train" and "valid" give the split dates.

    Attributes:
        run: the `mansf.Run`, after `fit`.

    >>> from mansf.qlib import MansfModel
    >>> scores = MansfModel(epochs=1).fit(dataset).predict(dataset)
    >>> list(scores.index.names)
    ['datetime', 'instrument']
    """

    def __init__(
        self, posts: Table | None = None, relations: Table | None = None, **options: Unpack[TrainOptions]
    ) -> None:
        self.posts, self.relations, self.options = posts, relations, options
        self.run: Run | None = None

    def fit(self, dataset: Any, reweighter: Any = None) -> MansfModel:
        """Trains on the segment "train", and chooses the epoch on "valid". See the class for an example."""
        if reweighter is not None:
            raise TypeError("MansfModel takes no `reweighter`: every day's instruments weigh the same")
        if not {"train", "valid"} <= set(dataset.segments):
            raise DataError('the dataset needs the segments "train" and "valid"')
        training, validation = (_dates(dataset, segment) for segment in ("train", "valid"))
        market, closes = self._market(dataset)
        self._check_label(dataset, closes)

        def target(as_of: pd.Timestamp, days: int = 1) -> int:
            return int(market.dates.searchsorted(as_of)) + days

        # A run must have test days. Where the prices end with the validation days, it takes the last of those.
        test = min(target(validation[-1], 2), len(market.dates) - 1 - (self.options.get("horizon") or 1))
        splits: TrainOptions = {
            "train_from": market.dates[target(training[0])],
            "valid_from": market.dates[target(validation[0])],
            "test_from": market.dates[test],
        }
        splits.update(self.options)
        self.run = train(market, **splits)
        return self

    def predict(self, dataset: Any, segment: str | slice = "test") -> pd.Series[float]:
        """The score for each row of a segment, made at that day's close. See the class for an example."""
        if self.run is None:
            raise ValueError("the model is not fitted yet")
        index = dataset.prepare(segment, col_set="feature", data_key=DataHandlerLP.DK_I).index
        (market, _), days = self._market(dataset), _dates(dataset, segment)
        targets = market.dates[1:][(market.dates[:-1] >= days[0]) & (market.dates[:-1] <= days[-1])]
        adapter: Any = {name: self.options.get(name) for name in ("adapter", "max_memory", "portable", "half")}
        parts = [self.run.predict(market, start=targets[0], end=targets[-1], **adapter)] if len(targets) else []
        if days[-1] >= market.dates[-1]:
            parts.append(self.run.predict(market, **adapter))
        scores = pd.concat(parts).set_index(["as_of", "ticker"])["score"]
        wanted = [index.get_level_values("datetime"), index.get_level_values("instrument").str.upper()]
        return pd.Series(scores.reindex(pd.MultiIndex.from_arrays(wanted)).to_numpy(), index, name="score")

    def _market(self, dataset: Any) -> tuple[Market, pd.DataFrame]:
        """With the closes, by day and instrument."""
        features = dataset.prepare(slice(None), col_set="feature", data_key=DataHandlerLP.DK_I)
        days = features.index.get_level_values("datetime")
        instruments = sorted(features.index.unique("instrument"))
        prices = D.features(instruments, [f"${field}" for field in FIELDS], days.min() - HISTORY, days.max())
        # Without opens, mansf learns the return between closes, as qlib's models do. qlib's prices are adjusted.
        prices = prices.set_axis(list(FIELDS), axis=1).assign(adj_close=lambda table: table["close"])
        closes = prices["close"].unstack("instrument").sort_index()
        spans = _spans(features.index, pd.DatetimeIndex(closes.index))
        market = Market(prices, self.posts, features=features, relations=self.relations, companies=spans)
        return market, closes

    def _check_label(self, dataset: Any, closes: pd.DataFrame) -> None:
        labels = dataset.prepare("train", col_set="label", data_key=DataHandlerLP.DK_L)
        labels, horizon = labels.iloc[:, 0].unstack("instrument"), self.options.get("horizon") or 1
        learned = (closes.shift(-1 - horizon) / closes.shift(-1)).reindex_like(labels)
        if labels.rank(axis=1).corrwith(learned.rank(axis=1), axis=1).mean() < SAME_LABEL:
            warn(
                f"the dataset's label is not the return over {horizon} day(s) from the next close, which is what "
                "MansfModel learns: set `horizon` to match it"
            )


def _dates(dataset: Any, segment: str | slice) -> pd.DatetimeIndex:
    index = dataset.prepare(segment, col_set="feature", data_key=DataHandlerLP.DK_I).index
    if index.empty:
        raise DataError(f"the dataset's segment {segment!r} is empty")
    return pd.DatetimeIndex(index.unique("datetime")).sort_values()


def _spans(index: pd.MultiIndex, calendar: pd.DatetimeIndex) -> pd.DataFrame:
    """A table of companies, with a row for each unbroken run of an instrument's days.

    mansf predicts a stock that is a member on the day after the one on which qlib makes its score, so each run ends a
    day later. One that reaches the last day stays open.
    """
    rows = index.to_frame(index=False).sort_values(["instrument", "datetime"])
    rows["day"] = calendar.searchsorted(rows["datetime"])
    starts = (rows["day"].diff() != 1) | (rows["instrument"] != rows["instrument"].shift())
    runs = rows.groupby(starts.cumsum()).agg(
        ticker=("instrument", "first"), start=("datetime", "first"), last=("day", "last")
    )
    return runs.assign(end=calendar.to_series().reset_index(drop=True).reindex(runs["last"] + 1).to_numpy()).drop(
        columns="last"
    )

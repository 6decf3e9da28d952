"""A trained run."""

from __future__ import annotations

import json
import os
import pathlib
import tempfile
from typing import TYPE_CHECKING, Any

import pandas as pd

from . import _core, _record
from ._arguments import Options, convert, date_of, lists_options, only, path_of, wrong_type
from ._market import Market, as_market
from ._record import reading
from ._results import Backtest, Embeddings, Evaluation, Explanation, Report, as_html, frame
from ._tables import Table, hold, source, to_pandas
from ._tasks import call
from .errors import SettingError
from .options import (
    BacktestOptions,
    Date,
    EmbeddingsOptions,
    EvaluateOptions,
    ExplainOptions,
    Path,
    PredictOptions,
    ReportOptions,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .torch import Batch, Block, ManSF, StockNet


class Run:
    """One or more seeds of a trained model. It comes from `train`, `walk_forward` or `Run.open`, and can be pickled.

    Where a method takes a `market`, that is a `Market` or a data folder. Left out, it is the market that the run was
    trained on; for a run that was opened or unpickled, today's state of the folder that it was trained on.

    Attributes:
        config: every setting, as config.toml has them.
        metrics: the scores, as metrics.json has them.
        history: each epoch's loss and validation scores, by fold and seed.
        folds: the dates of each fold, and then those of the final model.
    """

    def __init__(self, core: _core.Run, about: str, market: Market | None = None) -> None:
        if not isinstance(core, _core.Run):
            raise TypeError("a Run comes from mansf.train, or from mansf.Run.open(folder)")
        self._core, self._about, self._market = core, json.loads(about), market
        self.config: dict[str, Any] = self._about["config"]
        self.metrics: dict[str, Any] = self._about["metrics"]
        self.folds = frame(self._about["folds"]).apply(pd.to_datetime)
        self.history = frame(
            {"fold": seed["fold"], "seed": seed["seed"], "epoch": number, **epoch}
            for seed in self.metrics["seeds"]
            for number, epoch in enumerate(seed["epochs"], 1)
        )

    @classmethod
    def open(cls, folder: Path) -> Run:
        """Reads a run folder, whether Python or the command wrote it. After that, the run needs no folder.

        >>> run.save("runs/first")
        >>> mansf.Run.open("runs/first").metrics == run.metrics
        True
        """
        return cls(*call(lambda: _core.open_run(path_of("folder", folder))))

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        """Writes a run folder that the commands read too. It must be new or empty, or with `overwrite` hold a run.

        >>> run.save("runs/mine")
        >>> run.save("runs/mine", overwrite=True)
        """
        is_set = bool(convert("train", {"overwrite": overwrite}))
        call(lambda: _core.save_run(self._core, path_of("folder", folder), is_set))

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(folder)
            files = [file for file in pathlib.Path(folder).rglob("*") if file.is_file()]
            return _unpickle, ({file.relative_to(folder).as_posix(): file.read_bytes() for file in files},)

    def _on(self, name: str, market: object, given: Any) -> tuple[Market, Options]:
        """The market of a call, and its options."""
        options = convert(name, given)
        market = self._market if market is None else market
        if market is None or isinstance(market, (str, os.PathLike)):
            folder = market
            return Market._wrap(
                call(lambda: _core.read_market_of(self._core, folder, only("reading", options)))
            ), options
        return as_market(market, []), options

    @property
    def predictions(self) -> pd.DataFrame:
        """What it predicted for the test days. After `walk_forward`, each day's are from the fold that had not seen it.

        >>> bool(run.predictions["target_date"].min() >= run.folds["test_from"][0])
        True
        """
        return to_pandas(call(lambda: _core.test_predictions(self._core)))

    @lists_options("predict")
    def predict(
        self, market: Market | Path | None = None, *, holdings: Table | None = None, **options: Unpack[PredictOptions]
    ) -> pd.DataFrame:
        """Each stock's `score` and its probability of going up, for tomorrow or for the target days `start` to `end`.

        Tomorrow is the trading day after the last bar. With `holdings`, a table of ticker and weight, the result also
        has each stock's `weight`, what is `held`, and the `trade` that leads from the one to the other.

        >>> tomorrow = run.predict(market)
        >>> len(tomorrow), bool(tomorrow["as_of"].max() == market.dates[-1])
        (24, True)
        >>> len(run.predict(market, start=market.dates[-5], end=market.dates[-1]))
        120
        """
        held = None if holdings is None else source("holdings", hold("holdings", holdings, may_be_empty=True))
        on, given = self._on("predict", market, options)
        return to_pandas(on._call(lambda core: _core.predict(self._core, core, held, reading(on, given))))

    @lists_options("explain")
    def explain(
        self, market: Market | Path | None, ticker: str, date: Date | None = None, **options: Unpack[ExplainOptions]
    ) -> Explanation:
        """Which days, posts and neighbours the prediction for one stock attended to, on a target date or tomorrow.

        >>> explanation = run.explain(market, market.tickers[0])
        >>> round(float(explanation.neighbours["attention"].sum()), 3)
        1.0
        """
        if not isinstance(ticker, str):
            raise wrong_type("ticker", "a str", ticker)
        day = None if date is None else date_of("date", date)
        on, given = self._on("explain", market, options)
        return Explanation(*on._call(lambda core: _core.explain(self._core, core, ticker, day, reading(on, given))))

    @lists_options("embeddings")
    def embeddings(self, market: Market | Path | None = None, **options: Unpack[EmbeddingsOptions]) -> Embeddings:
        """Every stock-day's fused vector and attention, from `start` to `end`, or else for all days and tomorrow.

        >>> vectors = run.embeddings(market, start=market.dates[-1]).vectors
        >>> len(vectors), "x_0" in vectors
        (24, True)
        """
        on, given = self._on("embeddings", market, options)
        return Embeddings(
            *map(to_pandas, on._call(lambda core: _core.embeddings(self._core, core, reading(on, given))))
        )

    @lists_options("evaluate")
    def evaluate(
        self,
        market: Market | Path | None = None,
        *,
        against: Run | Table | None = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """Scores the test days beside simple baselines, and beside the run or table `against`, with intervals.

        >>> list(run.evaluate(importance_days=0).scores.index)
        ['model', 'majority', 'momentum', 'reversal', 'logistic']
        """
        on, given = self._on("evaluate", market, options)
        return _record.evaluate(self._core, on, against, given)

    @lists_options("backtest")
    def backtest(self, market: Market | Path | None = None, **options: Unpack[BacktestOptions]) -> Backtest:
        """Trades the test days' predictions, with costs, beside the market.

        >>> backtest = run.backtest(strategy="top-k", k=3, cost_bps=5)
        >>> int(backtest.positions.groupby("date").size().max())
        6
        """
        return _record.backtest(self._core, *self._on("backtest", market, options))

    @lists_options("report")
    def report(
        self, market: Market | Path | None = None, *, out: Path | None = None, **options: Unpack[ReportOptions]
    ) -> Report:
        """One page of scores, the backtest, the graph and explanations. It is also written to `out`, if given.

        >>> run.report(importance_days=0).html.startswith("<!")
        True
        """
        on, given = self._on("report", market, options)
        return _record.report(self._core, on, out, given)

    @lists_options("to_torch")
    def to_torch(
        self, market: Market | Path | None = None, *, seed: int | None = None, **options: Unpack[EmbeddingsOptions]
    ) -> tuple[ManSF, Block] | tuple[StockNet, Batch]:
        """The PyTorch module with the weights of one `seed`, by default the first, and a batch to call it on.

        The batch holds tomorrow's windows, or those from `start` to `end`, and `batch.windows` says which row is which.
        MAN-SF's `model(batch)` gives the logits of down and up. StockNet's gives those of every step, then their
        weights and KL terms, so that its prediction is `model(batch)[0][-1]`. It needs `pip install torch`.

        >>> model, batch = run.to_torch(market)
        >>> model(batch).shape
        torch.Size([24, 2])
        """
        from .torch.loading import load

        first, count = self.config["training"]["seed"], self.config["training"]["seeds"]
        place = int(convert("train", {"seed": seed})[0][1] or 0) - first if seed is not None else 0
        if not 0 <= place < count:
            raise SettingError(f"`seed` must be one of the run's, from {first} to {first + count - 1}, not {seed}")
        on, given = self._on("to_torch", market, options)
        windows, inputs, weights = on._call(lambda core: _core.torch_batch(self._core, core, place, reading(on, given)))
        return load(self.config, to_pandas(windows), inputs, weights)

    def __repr__(self) -> str:
        return f"mansf.Run of {self.config['model']['name']}\n{self._about['text']}"

    def _repr_html_(self) -> str:
        return as_html(repr(self), self._about["charts"])


def _unpickle(files: dict[str, bytes]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            path = pathlib.Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return Run.open(folder)

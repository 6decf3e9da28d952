"""Results that hold data frames, print as the commands do, and draw themselves in a notebook."""

from __future__ import annotations

import base64
import html
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from . import _core
from ._arguments import path_of, reword
from ._tasks import call
from .options import Path

DATES = ("date", "as_of", "target_date")


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested keys are joined by "_", and an interval becomes its `low` and `high`."""
    for key, value in record.items():
        if key.endswith("interval"):
            yield from zip((prefix + key[: -len("interval")] + end for end in ("low", "high")), value or (None, None))
        elif isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}_")
        else:
            yield prefix + key, value


def frame(records: Iterable[Mapping[str, Any]], index: str | None = None) -> pd.DataFrame:
    table = pd.DataFrame([dict(_flat(record)) for record in records])
    for name in table.columns:
        if name in DATES:
            table[name] = pd.to_datetime(table[name])
        elif table[name].isna().all():
            table[name] = table[name].astype(float)
    return table.set_index(index) if index in table.columns else table


def as_html(text: str, charts: Iterable[Mapping[str, Any]] = ()) -> str:
    """Charts above the text. They are dark on white, whatever the notebook's theme."""
    figures = ""
    for chart in charts:
        legend = "".join(f' <span style="color:{colour}">■</span> {name}' for name, colour in chart["legend"])
        picture = base64.b64encode(chart["svg"].encode()).decode()
        figures += (
            '<div style="display:inline-block;margin:4px;padding:4px;background:white;color:black;max-width:100%">'
            f'<div><b>{chart["title"]}</b>{legend}</div><img src="data:image/svg+xml;base64,{picture}"></div>'
        )
    return f'{figures}<pre class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">{html.escape(text)}</pre>'


class Result:
    """What a command prints. It is indexed by the keys that `--json` gives."""

    def __init__(self, values: str, text: str, charts: str = "[]") -> None:
        self._values, self._text, self._charts = json.loads(values), text, json.loads(charts)

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def to_dict(self) -> dict[str, Any]:
        """All of its values, as the command's `--json` has them.

        >>> market.inspect().to_dict()["days"]
        120
        """
        return dict(self._values)

    def __repr__(self) -> str:
        return "".join(char if char.isprintable() or char == "\n" else "\ufffd" for char in self._text)

    def _repr_html_(self) -> str:
        return as_html(self._text, self._charts)


class Summary(Result):
    """What a market holds, and what was dropped on the way.

    Attributes:
        coverage: each stock's bars, posts and neighbours.
    """

    def __init__(self, values: str, text: str) -> None:
        super().__init__(values, reword(text))
        self.coverage = frame(self["coverage"], "ticker")


class Evaluation(Result):
    """Scores beside simple baselines. Columns that end in `low` and `high` are the bounds of 95% intervals.

    Attributes:
        verdict: whether the predictions can be told from chance and from the best baseline, in words.
        scores: a row for the model, one for each baseline, and one for `against`.
        differences: the model's scores minus each of those others'.
        daily_ic: each day's IC and rank IC.
        quantiles: each quantile's mean return minus that of all stocks, from the lowest scores.
        decay: the rank IC with the returns of later days.
        calibration: the mean probability and the share that went up, in ten bins.
        by_stock, by_sector, by_month: the scores of each.
        importance: for a run with features, the rank IC that is lost when each is shuffled.
    """

    def __init__(self, values: str, text: str, charts: str) -> None:
        super().__init__(values, text, charts)
        rivals = {**self["baselines"], **({"against": self["against"]} if self["against"] else {})}
        differences = [{"name": name, **rival["difference"]} for name, rival in rivals.items()]
        scores = [{"name": name, **own, "difference": {}} for name, own in {"model": self["test"], **rivals}.items()]
        self.verdict: str = self["verdict"]
        self.scores, self.differences = frame(scores, "name"), frame(differences, "name")
        self.daily_ic, self.decay = frame(self["daily_ic"], "date"), frame(self["decay"], "day")
        quantiles = ({"quantile": place, **estimate} for place, estimate in enumerate(self["quantile_returns"], 1))
        self.quantiles, self.calibration = frame(quantiles, "quantile"), frame(self["calibration"])
        self.by_stock, self.by_sector, self.by_month = (
            frame(self[f"by_{group}"], "name") for group in ("stock", "sector", "month")
        )
        self.importance = frame(self["importance"]["features"] if self["importance"] else [], "feature")


class Backtest(Result):
    """What trading some predictions would have given.

    Attributes:
        sharpe: the annual Sharpe ratio after costs.
        returns: by date, the `return` after costs, the `gross` return, the `market`'s, the turnover, and the
            size of each side.
        positions: each day's weight in each stock.
    """

    def __init__(self, values: str, text: str, charts: str, returns: pd.DataFrame, positions: pd.DataFrame) -> None:
        super().__init__(values, text, charts)
        self.sharpe: float | None = self["sharpe"]
        self.returns, self.positions = returns.set_index("date"), positions


class Explanation(Result):
    """Which days, posts and neighbours one prediction attended to.

    Attributes:
        days, posts, neighbours: each with its share of the attention.
        png: the heat map, as the bytes of a PNG file.
    """

    def __init__(self, values: str, text: str, png: bytes) -> None:
        super().__init__(values, text)
        self.days, self.posts = frame(self["days"], "date"), frame(self["posts"])
        self.neighbours, self.png = frame(self["neighbours"], "ticker"), png

    def _repr_html_(self) -> str:
        picture = base64.b64encode(self.png).decode()
        return f'<img style="max-width:min(100%,760px)" src="data:image/png;base64,{picture}">{as_html(self._text)}'


@dataclass(frozen=True, eq=False)
class Embeddings:
    """What a run makes of each stock-day."""

    vectors: pd.DataFrame
    """Each prediction, its fused vector as `x_0` onwards, and its attention to each input day."""
    neighbours: pd.DataFrame
    """Each prediction's attention to each neighbour."""
    posts: pd.DataFrame
    """Each prediction's attention to each post in its window."""

    def _repr_html_(self) -> str:
        return self.vectors.to_html(max_rows=10, max_cols=20, show_dimensions=True)


class Report:
    """One page of scores, quantiles and the backtest; for a run, also its graph and explanations.

    Attributes:
        html: the page. It has no script, and fetches nothing.
        verdict: as in `Evaluation`.
    """

    def __init__(self, page: str, verdict: str) -> None:
        self.html, self.verdict = page, verdict

    def save(self, path: Path) -> None:
        """Writes the page. It replaces an earlier report, and no other file.

        >>> run.report(importance_days=0).save("report.html")
        """
        call(lambda: _core.save_report(self.html, path_of("path", path)))

    def __repr__(self) -> str:
        return f"<mansf.Report: {self.verdict}>"

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:900px;border:0"></iframe>'

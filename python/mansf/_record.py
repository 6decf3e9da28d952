"""Scoring, trading and reporting, for the predictions of a run or of a table."""

from __future__ import annotations

import os
from typing import Any, Union

from . import _core
from ._arguments import Options, only, path_of
from ._market import Market
from ._results import Backtest, Evaluation, Report
from ._tables import hold, source, to_pandas
from ._tasks import call
from .options import Path

Record = Union[_core.Run, _core.Source]


def as_record(name: str, predictions: Any) -> Record:
    """`predictions` is a run, a run folder, or a table."""
    if isinstance(getattr(predictions, "_core", None), _core.Run):
        run: _core.Run = predictions._core
        return run
    if isinstance(predictions, (str, os.PathLike)) and os.path.isdir(predictions):
        return call(lambda: _core.open_run(predictions))[0]
    return source(name, hold(name, predictions))


def reading(market: Market, options: Options) -> Options:
    """A call's options, after those that say how the market's tables are read."""
    return only("reading", market._options) + options


def evaluate(record: Record, market: Market, against: object, options: Options) -> Evaluation:
    other = None if against is None else as_record("against", against)
    return Evaluation(*market._call(lambda core: _core.evaluate(record, core, other, reading(market, options))))


def backtest(record: Record, market: Market, options: Options) -> Backtest:
    result = market._call(lambda core: _core.backtest(record, core, reading(market, options)))
    return Backtest(*result[:3], to_pandas(result[3]), to_pandas(result[4]))


def report(record: Record, market: Market, out: Path | None, options: Options) -> Report:
    path = None if out is None else path_of("out", out)
    page = Report(*market._call(lambda core: _core.report(record, core, reading(market, options))))
    if path is not None:
        page.save(path)
    return page

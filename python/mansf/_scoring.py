"""Judging and trading any model's predictions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _record
from ._arguments import Options, converted, lists_options, only
from ._market import Market, as_market
from ._results import Backtest, Evaluation, Report
from ._run import Run
from ._tables import Table
from .options import BacktestOptions, EvaluateOptions, Path, ReportOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _open(predictions: object, market: object, options: Options) -> tuple[_record.Record, Market]:
    return _record.as_record("predictions", predictions), as_market(market, only("reading", options))


@lists_options("evaluate")
def evaluate(
    predictions: Table | Run,
    market: Market | Path,
    *,
    against: Table | Run | None = None,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """Scores predictions beside simple baselines, with intervals, quantiles and decay.

    Args:
        predictions: a run, or a table of ticker, score or p_up, and target_date or as_of. qlib's scores, indexed by
            datetime and instrument, do as they are.
        market: its rules say what counts as up. To go by those of the run that made the table, pass `config=run`.
        against: other predictions to take the paired difference from. Only what both predict is scored.

    >>> past = run.predict(market, start=market.dates[-20])
    >>> evaluation = mansf.evaluate(past, market, against=past.assign(score=-past["score"]))
    >>> scores = evaluation.scores["rank_ic"]
    >>> round(float(scores["model"] + scores["against"]), 6) == 0
    True
    """
    with converted("evaluate", options) as given:
        return _record.evaluate(*_open(predictions, market, given), against, given)


@lists_options("backtest")
def backtest(predictions: Table | Run, market: Market | Path, **options: Unpack[BacktestOptions]) -> Backtest:
    """Trades predictions, with costs, beside the market. The arguments are those of `evaluate`.

    >>> past = run.predict(market, start=market.dates[-20])
    >>> list(mansf.backtest(past, market, strategy="top-k").returns)
    ['return', 'gross', 'market', 'turnover', 'long', 'short']
    """
    with converted("backtest", options) as given:
        return _record.backtest(*_open(predictions, market, given), given)


@lists_options("report")
def report(
    predictions: Table | Run, market: Market | Path, *, out: Path | None = None, **options: Unpack[ReportOptions]
) -> Report:
    """One page of scores, quantiles and the backtest, which is also written to `out`, if given. See `evaluate`.

    >>> "Sharpe" in mansf.report(run.predictions, market).html
    True
    """
    with converted("report", options) as given:
        return _record.report(*_open(predictions, market, given), out, given)

"""Checks `mansf evaluate` against alphalens and `mansf backtest` against vectorbt, and times them.

    python tools/check_trading.py nasdaq    # a folder with prices/TICKER.csv: date, Open, High, Low, Close, Volume

The scores are the last week's reversal with noise, in qlib's format. The timings take every stock. The checks leave out
the stocks whose bars mansf would repair, because the other two take prices as they are.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import alphalens
import numpy as np
import pandas as pd
import vectorbt

DAYS = 1260
PERIODS = [1, 2, 3, 4, 5, 10, 15, 20]
BOOKS = [
    "--strategy top-k",
    "--strategy top-k --long-only --cost-bps 0",
    "--strategy score --hold 5 --neutral beta --max-weight 0.004",
    "--k 50 --buffer 3 --min-dollar-volume 1e6",
]
Bars = dict[str, pd.DataFrame]


def read_bars(data: Path) -> Bars:
    """Each field by day and stock. A day counts if most stocks have a bar on it."""
    files = sorted((data / "prices").glob("*.csv"))
    rows = pd.concat(pd.read_csv(file, index_col=0).assign(ticker=file.stem.upper()) for file in files)
    rows = rows.assign(date=pd.to_datetime(rows.index.str[:10]))
    rows = rows[rows.groupby("date").ticker.transform("size") > len(files) / 2]
    fields = ["Open", "High", "Low", "Close", "Volume"]
    return {name: rows.pivot(index="date", columns="ticker", values=name) for name in fields}


def plain_stocks(bars: Bars) -> "pd.Index[str]":
    """Those without a price of zero or out of range, a day without volume, a locked day or a gap like a split's."""
    before = bars["Close"].ffill().shift()
    odd = (bars["Volume"] == 0) | (bars["Low"] <= 0) | ((bars["Open"] / before).apply(np.log).abs() > 0.25)
    odd |= (bars["High"] == bars["Low"]) & ((bars["Close"] / before - 1).abs() > 0.04)
    for name in ("Open", "Close"):
        odd |= (bars[name] > 1.05 * bars["High"]) | (bars[name] < 0.95 * bars["Low"])
    return odd.columns[~odd.any()]


def write_scores(closes: pd.DataFrame, path: Path) -> None:
    closes = closes.where(closes > 0).ffill()
    scores = 1 - closes / closes.shift(5) + np.random.default_rng(0).normal(0, 0.02, closes.shape)
    # alphalens drops the days that lack any of its periods.
    scores = scores.iloc[: -max(PERIODS) - 1].tail(DAYS).rename_axis(index="datetime", columns="instrument")
    scores.melt(ignore_index=False, value_name="score").dropna().sort_index(kind="stable").to_csv(path)


def by_alphalens(bars: Bars, path: Path) -> tuple[dict[str, Any], float]:
    """Its figures, and how many of the seconds went to the IC on single later days, which needs a second table."""
    scores = pd.read_csv(path, parse_dates=["datetime"], keep_default_na=False)
    factor = scores.set_index(["datetime", "instrument"])["score"]
    # alphalens buys at the price that stands on the score's date. A position in a halted stock ends at its next open.
    opens = bars["Open"].where(bars["Open"] > 0).shift(-1)
    factor = factor[opens.stack().reindex(factor.index).notna().to_numpy()]
    prices = opens.bfill().fillna(bars["Close"].ffill().iloc[-1])

    def join(is_cumulative: bool) -> pd.DataFrame:
        with contextlib.redirect_stdout(io.StringIO()):
            return alphalens.utils.get_clean_factor_and_forward_returns(
                factor, prices, periods=PERIODS, filter_zscore=None, cumulative_returns=is_cumulative
            )

    table, performance = join(True), alphalens.performance
    ic = performance.factor_information_coefficient(table).dropna()
    figures = {
        "quantile returns": performance.mean_return_by_quantile(table)[0].iloc[:, 0],
        "rank IC by day": ic.iloc[:, 0],
        "rank IC through later days": ic.mean(),
        "turnover": [performance.quantile_turnover(table.factor_quantile, end).mean() for end in (5, 1)],
        "rank autocorrelation": performance.factor_rank_autocorrelation(table).mean(),
    }
    started = time.perf_counter()
    figures["rank IC on later days"] = performance.mean_information_coefficient(join(False))
    return figures, time.perf_counter() - started


def by_mansf(evaluation: dict[str, Any]) -> dict[str, Any]:
    turnover = evaluation["turnover"]
    return {
        "quantile returns": [quantile["value"] for quantile in evaluation["quantile_returns"]],
        "rank IC by day": [day["rank_ic"] for day in evaluation["daily_ic"]],
        "rank IC through later days": [day["through_day"]["value"] for day in evaluation["decay"]],
        "rank IC on later days": [day["on_day"]["value"] for day in evaluation["decay"]],
        "turnover": [turnover["top"]["value"], turnover["bottom"]["value"]],
        "rank autocorrelation": turnover["rank_autocorrelation"]["value"],
    }


def by_vectorbt(bars: Bars, positions: Path, dates: pd.DatetimeIndex, fee: float) -> "pd.Series[float]":
    """The daily returns after fees of holding these weights from open to open."""
    held = pd.read_parquet(positions).pivot(index="date", columns="ticker", values="weight")
    prices = bars["Open"].fillna(bars["Close"].ffill().shift())[held.columns].loc[dates[0] :].head(len(dates) + 1)
    weights = held.reindex(prices.index).fillna(0.0)
    portfolio = vectorbt.Portfolio.from_orders(
        prices.bfill(), weights, size_type="targetpercent", fees=fee, init_cash=1e9, cash_sharing=True, call_seq="auto"
    )
    orders = portfolio.orders.values
    before_trading = portfolio.value() + np.bincount(orders["idx"], orders["fees"], len(prices))
    return before_trading.pct_change().iloc[1:]


def largest_gap(ours: Any, theirs: Any) -> float:
    return float(np.max(np.abs(np.asarray(ours) - np.asarray(theirs))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mansf", type=Path, default=Path(__file__).parent.parent / "target/release/mansf")
    args = parser.parse_args()

    def mansf(command: str, scores: Path, *options: str) -> str:
        arguments = [args.mansf, command, scores, "--data", args.data, *options]
        return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout

    with tempfile.TemporaryDirectory() as scratch:
        every, plain = Path(scratch, "every.csv"), Path(scratch, "plain.csv")
        started = time.perf_counter()
        bars = read_bars(args.data)
        reading = time.perf_counter() - started
        write_scores(bars["Close"], every)
        print(f"seconds on {bars['Close'].shape[1]} stocks and {DAYS} days; mansf's are the median of three")
        for command in ("evaluate", "backtest", "report"):
            seconds = []
            for _ in range(3):
                started = time.perf_counter()
                mansf(command, every)
                seconds.append(time.perf_counter() - started)
            print(f"  mansf {command}: {np.median(seconds):.2f}", flush=True)
        started = time.perf_counter()
        _, single_days = by_alphalens(bars, every)
        whole = reading + time.perf_counter() - started
        print(f"  alphalens: {whole:.1f}, of which {reading:.1f} for the prices and {single_days:.1f} for single days")

        stocks = plain_stocks(bars)
        write_scores(bars["Close"][stocks], plain)
        ours, theirs = by_mansf(json.loads(mansf("evaluate", plain, "--json"))), by_alphalens(bars, plain)[0]
        gaps = {name: largest_gap(ours[name], theirs[name]) for name in ours}
        for number, book in enumerate(BOOKS):
            positions = Path(scratch, f"{number}.parquet")
            backtest = json.loads(mansf("backtest", plain, *book.split(), "--positions", str(positions), "--json"))
            days = pd.DataFrame(backtest["daily_returns"])
            returns = by_vectorbt(bars, positions, pd.DatetimeIndex(days["date"]), 1e-4 * backtest["cost_bps"])
            gaps[f"daily returns, {book}"] = largest_gap(days["return"], returns)
    print(f"the largest gaps on {len(stocks)} stocks")
    for name, gap in gaps.items():
        print(f"  {name}: {gap:.1e}")
    sys.exit(0 if all(gap < 1e-6 for gap in gaps.values()) else "some figures differ by more than 1e-6")


if __name__ == "__main__":
    main()

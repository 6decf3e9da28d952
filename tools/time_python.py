"""Times what the Python package adds to the library, and prints Markdown.

    python tools/time_python.py NASDAQ

NASDAQ is a data folder with a large table of prices. Each measurement of memory runs in a process of its own.
"""

import argparse
import json
import multiprocessing
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import mansf

WIDTH = 384


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def read_prices(folder: Path) -> pd.DataFrame:
    files = sorted(folder.glob("prices/*.csv"))
    frames = {file.stem: pd.read_csv(file, index_col=0, parse_dates=True) for file in files}
    return pd.concat(frames, names=["ticker", "date"]).reset_index()


def frames(prices: pd.DataFrame) -> None:
    forms: dict[str, Any] = {
        "pandas": prices,
        "pandas, indexed": prices.set_index(["date", "ticker"]),
        "yfinance": prices.pivot(index="date", columns="ticker"),
        "polars": pl.from_pandas(prices),
    }
    for name, frame in forms.items():
        took = seconds(lambda: mansf.Market(frame), 5)  # noqa: B023
        print(f"| a market of {len(prices):,} bars: {name} | {took:.2f} s |")


def epochs(folder: Path, market: mansf.Market, repeats: int) -> None:
    """The two take turns, so that both meet the same load on the machine."""
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(mansf.train(market, epochs=2, progress=True).metrics["epoch_seconds"])
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "mansf", "train", str(folder), "--out", out, "--epochs", "2", "--json"]
            theirs.append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["epoch_seconds"])
    for name, times in (("Python", ours), ("the command", theirs)):
        print(f"| an epoch: {name} | {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f}) |")


def residence(market: mansf.Market) -> None:
    run = mansf.train(market, epochs=1)
    calls: dict[str, Callable[[], object]] = {
        "`train`, one epoch": lambda: mansf.train(market, epochs=1),
        "`predict`": run.predict,
    }
    for name, call in calls.items():
        market.release()
        print(f"| {name}: first, then again | {seconds(call):.2f} s, {seconds(call, 3):.2f} s |")


def interrupts(prices: pd.DataFrame, market: mansf.Market) -> None:
    run, waits = mansf.train(market, epochs=1), []
    calls: list[tuple[Callable[[], object], list[float]]] = [
        (lambda: mansf.Market(prices), [0.05, 0.2]),
        (lambda: mansf.train(market, hidden=48), [0.1, 0.5, 1, 2, 4, 6]),
        (run.evaluate, [0.1, 0.5, 2]),
        (run.embeddings, [0.5, 3]),
    ]
    for call, delays in calls:
        for delay in delays:
            # This waits for the work that was cancelled before.
            mansf.adapters()
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            start = time.perf_counter()
            try:
                call()
                time.sleep(delay + 1)
            except KeyboardInterrupt:
                waits.append(time.perf_counter() - start - delay)
    print(f"| from Ctrl-C to `KeyboardInterrupt`, the longest of {len(waits)} | {max(waits):.2f} s |")


def posts_cost(count: int, has_embeddings: bool) -> tuple[float, float]:
    """The seconds that a market takes to make, and the megabytes by which that raises the peak of memory."""
    prices, random = mansf.generate(stocks=500, days=500, posts_per_day=0)["prices"], np.random.default_rng(0)
    first, last = (int(day.timestamp()) for day in (prices["date"].min(), prices["date"].max()))
    posts = pl.DataFrame(
        {"stock_number": random.integers(500, size=count), "second": random.integers(first, last, count)}
    )
    posts = posts.select(
        ticker=pl.lit(pl.Series(list(prices["ticker"].unique()))).gather(pl.col("stock_number")),
        created_at=pl.from_epoch("second").dt.replace_time_zone("UTC"),
        text=pl.format("post {} of about the usual length, on a stock that may go up or down", "second"),
    )
    embeddings = random.random((count, WIDTH), np.float32) if has_embeddings else None
    mansf.Market(prices)
    Path("/proc/self/clear_refs").write_text("5")
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    with warnings.catch_warnings(action="ignore"):
        took = seconds(lambda: mansf.Market(prices, posts, embeddings=embeddings))
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return took, (int(peak.split()[1]) * 1024 - before) / 1e6


def posts() -> None:
    for count, has_embeddings in ((500_000, False), (5_000_000, False), (100_000, True), (1_000_000, True)):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            costs = [pool.apply(posts_cost, (count, has_embeddings)) for _ in range(3)]
        took, megabytes = map(statistics.median, zip(*costs, strict=True))
        kind = f"{count * WIDTH * 4 / 1e6:,.0f} MB of embeddings" if has_embeddings else "text"
        print(f"| a market of {count:,} posts with {kind} | {took:.2f} s, {megabytes:.0f} MB more |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="of the epochs")
    args = parser.parse_args()
    warnings.simplefilter("ignore", mansf.MansfWarning)
    prices, market = read_prices(args.data), mansf.Market.read(args.data)
    print("| | |\n|---|---|")
    frames(prices)
    epochs(args.data, market, args.repeats)
    residence(market)
    interrupts(prices, market)
    posts()


if __name__ == "__main__":
    main()

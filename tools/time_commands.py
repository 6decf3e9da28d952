"""Times each command and each Python call, as a Markdown table. It needs Linux or macOS, and the installed package.

    python tools/time_commands.py DATA

DATA holds stocknet/, stocknet-relations.csv and nasdaq/. The markets of 10 stocks and of 5 million posts are generated.
A command's time is that of its whole process. The Python calls share one process and one market, in the table's order.
Everything is run once before, so that the files and the driver's shaders are cached; the largest market has the shaders
of the one before it.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mansf

# ru_maxrss is in bytes on macOS, and in kilobytes elsewhere.
RSS_BYTES = 1 if sys.platform == "darwin" else 1000
PEAK = "peak memory, GB"
GENERATED = {
    "10 stocks": {"stocks": 10, "days": 700, "posts-per-day": 1},
    "5 million posts": {"stocks": 500, "days": 1300, "posts-per-day": 8},
}
# What stands in for the last market when its shaders are compiled.
WARM_UP = {"stocks": 500, "days": 300, "posts-per-day": 8}
EMBEDDED_DAYS = 250
Times = dict[str, float]


def command(*arguments: object) -> tuple[float, float]:
    """Its seconds, and its peak of memory in bytes."""
    with tempfile.TemporaryFile("w+") as notes:
        started = time.perf_counter()
        words = [sys.executable, "-m", "mansf", *map(str, arguments)]
        _, status, usage = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=notes).pid, 0)
        notes.seek(0)
        if status != 0:
            sys.exit(notes.read())
    return time.perf_counter() - started, usage.ru_maxrss * RSS_BYTES


def time_commands(folder: Path, graph: Path | None, ticker: str, start: str) -> Times:
    market = [folder, *(["--graph", graph] if graph else [])]
    with tempfile.TemporaryDirectory() as scratch:
        run, one_epoch = f"{scratch}/run", ["--epochs", 1, "--out"]
        costs = {
            "read": command("inspect", *market),
            "train": command("train", *market, *one_epoch, run),
            "predict": command("predict", run),
            "explain": command("explain", run, ticker),
            "embeddings": command("embeddings", run, "--from", start, "--out", f"{scratch}/x.parquet"),
            **{name: command(name, run) for name in ("evaluate", "backtest", "report")},
            "walk forward": command("walk-forward", *market, "--model", "price", *one_epoch, f"{scratch}/walk"),
            "compare": command("compare", *market, "--models", "price", *one_epoch, f"{scratch}/compare"),
        }
    return {name: cost[0] for name, cost in costs.items()} | {PEAK: max(cost[1] for cost in costs.values()) / 1e9}


def time_python(folder: Path, graph: Path | None) -> tuple[Times, str, str]:
    """Also gives the ticker and the first day that it has explained and embedded."""
    warnings.simplefilter("ignore", mansf.MansfWarning)
    times = {}

    def timed(name: str, call: Callable[[], Any]) -> Any:
        started, result = time.perf_counter(), call()
        times[name] = time.perf_counter() - started
        return result

    market = timed("read", lambda: mansf.Market.read(folder, graph=graph))
    run = timed("train", lambda: mansf.train(market, epochs=1))
    times["its steps alone"] = run.metrics["epoch_seconds"]
    ticker, start = timed("predict", run.predict)["ticker"][0], str(market.dates[-EMBEDDED_DAYS].date())
    timed("explain", lambda: run.explain(market, ticker))
    timed("embeddings", lambda: run.embeddings(start=start))
    for name in ("evaluate", "backtest", "report"):
        timed(name, getattr(run, name))
    timed("walk forward", lambda: mansf.walk_forward(market, model="price", epochs=1))
    timed("compare", lambda: mansf.compare(market, models="price", epochs=1))
    return times | {PEAK: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_BYTES / 1e9}, ticker, start


def in_new_process(folder: Path, graph: Path | None) -> tuple[Times, str, str]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_python, (folder, graph))


def generated(folder: Path, sizes: dict[str, int]) -> Path:
    command("generate", folder, *(f"--{name}={value}" for name, value in sizes.items()))
    return folder


def main() -> None:
    names = ["10 stocks", "88 stocks", "1,026 stocks", "5 million posts"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--markets", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    real = {
        "88 stocks": (args.data / "stocknet", args.data / "stocknet-relations.csv"),
        "1,026 stocks": (args.data / "nasdaq", None),
    }
    columns = []
    for name in args.markets:
        with tempfile.TemporaryDirectory() as scratch:
            if name in real:
                folder, graph = real[name]
            else:
                folder, graph = generated(Path(scratch, "market"), GENERATED[name]), None
            in_new_process(generated(Path(scratch, "small"), WARM_UP) if name == names[-1] else folder, graph)
            python, ticker, start = in_new_process(folder, graph)
            columns.append((time_commands(folder, graph, ticker, start), python))
    print(f"| seconds: command / Python | {' | '.join(args.markets)} |\n|---|{'---|' * len(columns)}")
    for row in columns[0][1]:
        cells = (" / ".join(f"{side[row]:.2f}" for side in sides if row in side) for sides in columns)
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

"""Trains mansf's default and LightGBM on qlib's Alpha158 on the same files, and scores both by the same code.

    pip install pyqlib
    python tools/compare_qlib.py nasdaq

The market is a folder with prices/TICKER.csv, whose first column is the date. Both models train on the days before
2016, are stopped on 2016, and are tested on 2017. A score is made at a close, and is judged by its day's rank
correlation with the returns from the next open to the one after.

LightGBM gets rank labels and a slow learning rate, which score about twice what qlib's own benchmark settings do here.
Its time leaves out reading the files and predicting. Ours is that of the whole `mansf train`.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import qlib
from qlib.contrib.data.loader import Alpha158DL
from qlib.data import D

# By the day of predicting. The last days of a year are left out, since their returns end in the next.
TRAIN, VALID, TEST = slice("2012-12-31", "2015-12-29"), slice("2015-12-31", "2016-12-28"), slice("2016-12-30", None)
FIELDS = ["Open", "High", "Low", "Close", "Volume"]
TREES = {"objective": "mse", "learning_rate": 0.04, "max_depth": 7, "num_leaves": 64, "max_bin": 63, "verbosity": -1}
PENALTIES = {"colsample_bytree": 0.5, "lambda_l1": 50, "lambda_l2": 580, "min_data_in_leaf": 1000}
Bars = dict[str, pd.DataFrame]


def read_bars(market: Path) -> Bars:
    """Days by stocks for each field, without bars that have a price of zero, and days that few stocks have."""
    files = {file.stem: pd.read_csv(file, index_col=0).rename(columns=str.title) for file in market.glob("prices/*")}
    rows = pd.concat(files, names=["ticker", "date"])[FIELDS].reset_index()
    rows = rows[rows[FIELDS[:4]].min(axis=1) > 0].assign(date=lambda rows: pd.to_datetime(rows.date.str[:10]))
    rows = rows[rows.groupby("date").ticker.transform("size") > len(files) / 2]
    return {field: rows.pivot(index="date", columns="ticker", values=field) for field in FIELDS}


def alpha158(bars: Bars, root: Path) -> pd.DataFrame:
    """By day and stock. qlib reads a file for each stock and field, which starts with the index of its first day."""
    days, tickers = pd.DatetimeIndex(bars["Close"].index).strftime("%Y-%m-%d"), bars["Close"].columns
    for name, lines in {
        "calendars/day.txt": list(days),
        "instruments/all.txt": [f"S{stock}\t{days[0]}\t{days[-1]}" for stock in range(len(tickers))],
    }.items():
        (root / name).parent.mkdir()
        (root / name).write_text("\n".join(lines))
    for field, table in (bars | {"vwap": (bars["High"] + bars["Low"] + bars["Close"]) / 3}).items():
        for stock, values in enumerate(table.to_numpy("<f").T):
            (root / f"features/s{stock}").mkdir(parents=True, exist_ok=True)
            np.insert(values, 0, 0).tofile(root / f"features/s{stock}/{field.lower()}.day.bin")
    qlib.init(provider_uri=str(root), region="us", kernels=os.cpu_count())
    prices = {"windows": [0], "feature": ["OPEN", "HIGH", "LOW", "VWAP"]}
    formulas, names = Alpha158DL.get_feature_config({"kbar": {}, "price": prices, "rolling": {}})
    features = D.features(D.instruments("all"), formulas, TRAIN.start).set_axis(names, axis=1)
    features = features.rename(lambda name: tickers[int(name[1:])], level="instrument").swaplevel().sort_index()
    return features.replace([np.inf, -np.inf], np.nan)


def run_lightgbm(bars: Bars, returns: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as root:
        features = alpha158(bars, Path(root))
    ranks = ((returns.rank(axis=1, pct=True) - 0.5) * 12**0.5).stack().reindex(features.index).dropna()
    train, valid = (lightgbm.Dataset(features.loc[ranks.loc[days].index], ranks.loc[days]) for days in (TRAIN, VALID))
    stopping = lightgbm.early_stopping(50, verbose=False)
    model = lightgbm.train(TREES | PENALTIES, train, 600, valid_sets=[valid], callbacks=[stopping])
    seconds, later = time.perf_counter() - started, features.loc[VALID.start :]
    return pd.Series(model.predict(later), later.index).unstack(), seconds


def run_mansf(binary: Path, market: Path) -> tuple[pd.DataFrame, float]:
    with tempfile.TemporaryDirectory() as folder:
        run, scores, started = Path(folder, "run"), Path(folder, "scores.csv"), time.perf_counter()
        dates = ["--valid-from", "2016-01-01", "--test-from", "2017-01-01"]
        subprocess.run([binary, "train", market, *dates, "--out", run], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
        subprocess.run([binary, "predict", run, "--from", "2016-01-01", "--out", scores], check=True)
        rows = pd.read_csv(scores, parse_dates=["as_of"], keep_default_na=False)
    return rows.pivot(index="as_of", columns="ticker", values="score"), seconds


def interval(daily: "pd.Series[float]") -> str:
    margin = 1.96 * daily.std() / len(daily) ** 0.5
    return f"{daily.mean():.4f} ({daily.mean() - margin:.4f} to {daily.mean() + margin:.4f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", type=Path)
    parser.add_argument("--mansf", type=Path, default=Path(__file__).parent.parent / "target/release/mansf")
    args = parser.parse_args()
    bars = read_bars(args.market)
    returns = (bars["Open"].shift(-2) / bars["Open"].shift(-1) - 1).where(bars["Close"].notna())
    models = {
        "mansf": run_mansf(args.mansf, args.market),
        "LightGBM on Alpha158": run_lightgbm(bars, returns),
        "one-day reversal": (1 - bars["Close"] / bars["Close"].shift(), 0.0),
    }
    # All are scored on the stock-days that all predict.
    tables = {name: scores.reindex_like(returns) for name, (scores, _) in models.items()}
    for scores in tables.values():
        returns = returns.where(scores.notna())
    ranks = returns.rank(axis=1)
    ics = pd.DataFrame(
        {name: table.where(ranks.notna()).rank(axis=1).corrwith(ranks, axis=1) for name, table in tables.items()}
    )
    years = [ics.loc[days].dropna() for days in (VALID, TEST)]
    both = pd.concat(years)
    print("| model | 2016 | 2017 | both | mansf minus it | seconds |\n|---|---|---|---|---|---|")
    for name, (_, seconds) in models.items():
        cells = [*(f"{year[name].mean():.4f}" for year in years), interval(both[name])]
        cells += ["" if name == "mansf" else interval(both["mansf"] - both[name]), f"{seconds:.0f}" if seconds else ""]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

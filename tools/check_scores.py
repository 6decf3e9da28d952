"""Checks `mansf evaluate` and `mansf backtest` from the close against scikit-learn, SciPy and quantstats.

    python tools/check_scores.py RUN PRICES    # PRICES is the folder of the run's Yahoo-style price files
    python tools/check_scores.py --fixture     # rewrites tests/fixtures/scores

The run must have the default labels.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import quantstats
from scipy import stats
from sklearn import metrics

ROOT = Path(__file__).parent.parent
UP, DOWN, UNCHANGED = 0.0055, -0.005, 1e-6
Scores = dict[str, float | None]


def read_closes(folder: Path) -> pd.DataFrame:
    files = {
        path.stem.upper(): pd.read_csv(path, index_col=0).rename(columns=str.lower) for path in folder.glob("*.csv")
    }
    closes = pd.DataFrame(
        {ticker: bars.get("adj close", bars["close"]).groupby(level=0).last() for ticker, bars in files.items()}
    )
    return closes.sort_index()


def read_samples(predictions: Path, closes: pd.DataFrame) -> pd.DataFrame:
    changes = (closes / closes.shift() - 1).rename_axis("target_date").reset_index()
    returns = changes.melt("target_date", var_name="ticker", value_name="change")
    rows = pd.read_csv(predictions, dtype={"p_up": "float32", "score": "float32"}).merge(returns).dropna()
    return rows.assign(score=rows.get("score", rows.p_up)).astype({"p_up": "float64", "score": "float64"})


def scores(rows: pd.DataFrame) -> Scores:
    labelled = rows[(rows.change > UP) | (rows.change <= DOWN)]
    found: Scores = dict.fromkeys(["accuracy", "f1", "macro_f1", "mcc", "auc"])
    found |= dict.fromkeys(["all_accuracy", "all_mcc", "brier", "daily_mcc"])
    if len(labelled):
        truth, call = labelled.change > 0, labelled.p_up > 0.5
        found["accuracy"] = metrics.accuracy_score(truth, call)
        found["f1"] = metrics.f1_score(truth, call, zero_division=0)
        found["macro_f1"] = metrics.f1_score(truth, call, labels=[False, True], average="macro", zero_division=0)
        found["mcc"] = metrics.matthews_corrcoef(truth, call)
        found["auc"] = metrics.roc_auc_score(truth, labelled.p_up) if truth.nunique() == 2 else None
    days = [day for _, day in rows.groupby("target_date")]
    varied = [day for day in days if day.score.nunique() > 1 and day.change.nunique() > 1]
    ic = np.array([stats.pearsonr(day.score, day.change).statistic for day in varied])
    moved = rows[rows.change.abs() > UNCHANGED]
    if len(moved):
        daily = [metrics.matthews_corrcoef(day.change > 0, day.p_up > 0.5) for _, day in moved.groupby("target_date")]
        found["all_accuracy"] = metrics.accuracy_score(moved.change > 0, moved.p_up > 0.5)
        found["all_mcc"] = metrics.matthews_corrcoef(moved.change > 0, moved.p_up > 0.5)
        found["brier"] = metrics.brier_score_loss(moved.change > 0, moved.p_up)
        found["daily_mcc"] = float(np.mean(daily))
    return found | {
        "ic": ic.mean() if varied else None,
        "rank_ic": np.mean([stats.spearmanr(day.score, day.change).statistic for day in varied]) if varied else None,
        "icir": ic.mean() / ic.std(ddof=1) if len(varied) > 1 else None,
    }


def evaluation(rows: pd.DataFrame) -> dict[str, Any]:
    groups = {"by_stock": rows.ticker, "by_month": rows.target_date.str[:7]}
    found = {key: {name: scores(group) for name, group in rows.groupby(by)} for key, by in groups.items()}
    return {"test": scores(rows), **found}


def performance(returns: "pd.Series[float]") -> Scores:
    returns = returns.set_axis(pd.to_datetime(returns.index))
    return {
        "sharpe": quantstats.stats.sharpe(returns),
        "max_drawdown": quantstats.stats.max_drawdown(returns),
        "volatility": quantstats.stats.volatility(returns),
        "annual_return": quantstats.stats.cagr(returns),
    }


def gaps(expected: Any, ours: Any, name: str = "") -> dict[str, float]:
    """Each expected figure's distance from ours. Our groups are lists with a `name` in each."""
    if isinstance(expected, dict):
        ours = {group["name"]: group for group in ours} if isinstance(ours, list) else ours
        return {at: gap for key in expected for at, gap in gaps(expected[key], ours[key], f"{name}/{key}").items()}
    if expected is None or ours is None:
        return {name: 0.0 if expected is ours else np.inf}
    return {name: abs(expected - ours)}


def check(mansf: Path, run: Path, prices: Path) -> None:
    def ours(command: str) -> Any:
        arguments = [command, str(run), "--entry", "close", "--json"]
        return json.loads(subprocess.run([mansf, *arguments], check=True, stdout=subprocess.PIPE).stdout)

    backtest = ours("backtest")
    returns = pd.DataFrame(backtest["daily_returns"]).set_index("date")["return"]
    found = gaps(evaluation(read_samples(run / "predictions.csv", read_closes(prices))), ours("evaluate"))
    found |= gaps(performance(returns), backtest)
    wrong = {name: gap for name, gap in found.items() if not gap < 1e-9}
    print(f"{len(found)} figures, the largest gap {max(found.values()):.1e}")
    sys.exit(f"these differ: {wrong}" if wrong else 0)


def write_fixture(folder: Path) -> None:
    """Tied probabilities and returns, a day all up and a day all alike, a stock without labels and one unpredicted."""
    random, dates = np.random.default_rng(0), pd.bdate_range("2024-01-08", periods=40).strftime("%Y-%m-%d")
    changes = pd.DataFrame(random.normal(0, 0.015, (40, 7)), dates, [*"ABCDE", "FLAT", "UNSEEN"])
    changes.loc[dates[12]], changes.loc[dates[15], "A"], changes["FLAT"] = changes.loc[dates[12]].abs(), 0.0, 0.0
    (folder / "prices").mkdir(parents=True, exist_ok=True)
    for ticker, close in (100 * (1 + changes).cumprod()).round(2).items():
        bars = pd.DataFrame(dict.fromkeys(["High", "Low", "Close"], close))
        bars.to_csv(folder / f"prices/{ticker}.csv", index_label="Date")
    p_up = (0.5 + 3 * changes + random.normal(0, 0.15, changes.shape)).round(1).clip(0, 1)
    p_up.loc[dates[20]] = 0.6
    calls = p_up.iloc[10:, :-1].rename_axis("target_date").reset_index()
    calls.melt("target_date", var_name="ticker", value_name="p_up").to_csv(folder / "predictions.csv", index=False)

    rows = read_samples(folder / "predictions.csv", read_closes(folder / "prices"))
    paper = rows.change.where(rows.p_up > 0.5, -rows.change).groupby(rows.target_date).mean()
    expected = {"evaluate": evaluation(rows), "backtest": performance(paper)}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="*", metavar="RUN PRICES")
    parser.add_argument("--mansf", type=Path, default=ROOT / "target/release/mansf")
    parser.add_argument("--fixture", action="store_true")
    args = parser.parse_args()
    if len(args.paths) != (0 if args.fixture else 2):
        parser.error("give RUN and PRICES, or --fixture")
    if args.fixture:
        write_fixture(ROOT / "tests/fixtures/scores")
    else:
        check(args.mansf, *args.paths)


if __name__ == "__main__":
    main()

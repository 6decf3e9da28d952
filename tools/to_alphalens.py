"""Hands a run's predictions to alphalens and its daily returns to quantstats.

    python tools/to_alphalens.py RUN PRICES    # PRICES is the folder of the run's Yahoo-style price files

`mansf` must be on the PATH.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import alphalens
import pandas as pd
import quantstats

from check_scores import read_closes


def main(run: str, prices: str) -> None:
    calls = pd.read_csv(Path(run) / "predictions.csv", parse_dates=["as_of"])
    closes = read_closes(Path(prices))
    closes.index = pd.to_datetime(closes.index)
    # alphalens dates a factor by the day on which it is known.
    factor = calls.set_index(["as_of", "ticker"])["score" if "score" in calls else "p_up"]
    data = alphalens.utils.get_clean_factor_and_forward_returns(factor, closes, periods=[1])
    print("rank IC from the close:", alphalens.performance.mean_information_coefficient(data).iloc[0])

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "returns.parquet"
        subprocess.run(["mansf", "backtest", run, "--out", file], check=True, stdout=subprocess.DEVNULL)
        returns = pd.read_parquet(file).set_index("date")["return"]
    print("Sharpe:", quantstats.stats.sharpe(returns))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

"""Walks forward with the ranking preset, then with one thing changed at a time, and prints what each change does.

    python tools/ranking_ablations.py nasdaq --out runs/ablations
    python tools/ranking_ablations.py sp500 --out runs/sp500 --changes "no graph" "no market"

The three folds test on 2014, 2015 and 2016, so no day of 2017 is read. A run that is in the folder is not trained
again. The interval is of the paired daily difference in rank IC.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

FOLDS = ["--valid-from", "2013-10-01", "--test-from", "2014-01-01", "--test-until", "2016-12-29", "--every", "252"]
YEARS = ["2014", "2015", "2016"]
GROUPS = ["returns", "open", "volume", "volatility", "liquidity", "momentum", "market", "response", "season"]
CHANGES = {
    "the papers' three features": ["--features", "paper"],
    **{f"no {group}": ["--features", ",".join(other for other in GROUPS if other != group)] for group in GROUPS[1:]},
    "cross-entropy": ["--loss", "cross-entropy"],
    "correlation loss": ["--loss", "correlation"],
    "no moving average": ["--average-steps", "0"],
    "one seed": ["--seeds", "1"],
    "decaying step size": ["--learning-rate-decay", "0.3"],
    "four days a step": ["--batch-days", "4", "--average-steps", "250"],
    "width 64": ["--hidden", "64"],
    "lookback 3": ["--lookback", "3"],
    "lookback 3 with the rank loss": ["--lookback", "3", "--loss", "rank"],
    "correlation graph": ["--graph", "correlation"],
    "no graph": ["--graph", "none"],
}


def mansf(binary: Path, *arguments: str | Path) -> Any:
    done = subprocess.run([binary, *arguments, "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--mansf", type=Path, default=Path(__file__).parent.parent / "target/release/mansf")
    parser.add_argument("--changes", nargs="*", choices=CHANGES, default=list(CHANGES))
    args = parser.parse_args()

    print(f"| change | {' | '.join(YEARS)} | all | minus the preset's |\n|---|---|---|---|---|---|")
    for name in ["preset", *args.changes]:
        run = args.out / name.replace(" ", "-").replace("'", "")
        mansf(args.mansf, "walk-forward", args.market, *FOLDS, *CHANGES.get(name, []), "--out", run, "--resume")
        scores = mansf(args.mansf, "evaluate", run, "--against", args.out / "preset", "--importance-days", "0")
        days, paired = scores["daily_ic"], scores["against"]["difference"]
        years = [statistics.mean(day["rank_ic"] for day in days if day["date"].startswith(year)) for year in YEARS]
        cells = [f"{value:.4f}" for value in (*years, scores["test"]["rank_ic"])]
        difference = "{:+.4f} ({:+.4f} to {:+.4f})".format(paired["rank_ic"], *paired["rank_ic_interval"])
        print(f"| {name} | {' | '.join(cells)} | {'' if name == 'preset' else difference} |", flush=True)


if __name__ == "__main__":
    main()

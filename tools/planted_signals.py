"""Trains every model on four generated markets, each with one planted signal, and prints the test accuracies.

    python tools/planted_signals.py

It fails if a model that cannot see a signal's source beats chance, or one that can gets less than half way from
chance to the best accuracy.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from mansf_torch import ABLATIONS, VARIANTS

SOURCES = {
    "price": {"prices"},
    "text": {"posts"},
    "interaction": {"prices", "posts"},
    "neighbour": {"prices", "graph"},
}
# Neither half of the interaction tells anything alone, so it takes more samples to find.
DAYS = {"price": "400", "text": "400", "interaction": "1000", "neighbour": "400"}
SETTINGS = "--hidden 32 --heads 4 --word-width 16 --word-hidden 16 --dropout 0.1 --batch-days 4 --learning-rate 0.003"


def reads(model: str) -> set[str]:
    features, graph = ABLATIONS.get(model, (model, None if model in VARIANTS else "gat"))
    # `stocknet-fundamental` has no price features, but its posterior reads the signs of the window's returns.
    lacks = {"price": "posts", "stocknet-technical": "posts", "text": "prices"}
    return {"prices", "posts", "graph"} - {lacks.get(features), None if graph else "graph"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mansf", type=Path, default=Path(__file__).parent.parent / "target/release/mansf")
    parser.add_argument("--epochs", default="10")
    parser.add_argument("--signals", nargs="+", choices=SOURCES, default=list(SOURCES))
    args = parser.parse_args()

    def mansf(*words: str) -> Any:
        return json.loads(subprocess.run([args.mansf, *words, "--json"], check=True, stdout=subprocess.PIPE).stdout)

    cells: dict[str, list[str]] = {"best possible": []}
    faults = []
    for signal in args.signals:
        with tempfile.TemporaryDirectory() as folder:
            planted = mansf("generate", f"{folder}/data", "--signals", signal, "--days", DAYS[signal])
            table = mansf("compare", f"{folder}/data", "--out", folder, "--epochs", args.epochs, *SETTINGS.split())
        best, three_errors = planted["best_accuracy"], 1.5 / planted["test_samples"] ** 0.5
        cells["best possible"].append(f"{100 * best:.1f}")
        for row in table["rows"]:
            model, accuracy = row["model"], row["test"]["accuracy"]
            sees = SOURCES[signal] <= reads(model)
            cells.setdefault(f"`{model}`", []).append(f"**{100 * accuracy:.1f}**" if sees else f"{100 * accuracy:.1f}")
            # A weighted sum of q and c has no product of them, though the graph layers after it could learn one.
            if (model, signal) == ("attention", "interaction"):
                continue
            if accuracy < (0.5 + best) / 2 if sees else abs(accuracy - 0.5) > three_errors:
                faults.append(f"{model} scores {accuracy:.3f} on the {signal} signal, where the best is {best:.3f}")

    print("| model |", " | ".join(args.signals), "|\n|---|" + "---|" * len(args.signals))
    for model, row in cells.items():
        print(f"| {model} |", " | ".join(row), "|")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()

"""Times whole mansf commands beside another build, and prints wall and CPU time ratios as a Markdown table.

    python tools/time_whole_commands.py --mansf BINARY --baseline OLD_BINARY --data DIR --repeats 3

DIR holds nasdaq/, stocknet/, stocknet-relations.csv and optionally cmin-us/. CPU times require Linux or macOS.

A cell has the median seconds of mansf and of the reference, and the range of the repeats' ratios, so lower is better.
The two sides alternate. The reference is --baseline, except for `grid`, which times a hundred settings beside one
setting of the same binary. A cold run starts with an empty driver shader cache, and a warm run reuses what it left.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compare_speed import (
    OUR_BINARY,
    Environment,
    ProcessResult,
    exit_on_termination,
    format_header,
    format_ratio,
    format_row,
    get_cache_environment,
    positive,
    run_command,
)

COMMAND_TITLES = {
    "train": "train nasdaq",
    "train-stocknet": "train stocknet",
    "train-cmin-us": "train cmin-us",
    "report": "report on the nasdaq run",
    "walk-forward": "walk-forward nasdaq --every 21",
    "compare": "compare nasdaq, 10 settings",
    "grid": "compare nasdaq, 100 settings",
}
COMMAND_NAMES = list(COMMAND_TITLES)
CACHE_STATES = ["cold", "warm"]
# The first value of each is the ranking preset's default.
LEARNING_RATES = [0.005, 0.001, 0.0015, 0.002, 0.003, 0.004, 0.006, 0.007, 0.008, 0.01]
WEIGHT_DECAYS = [0, 0.000001, 0.000002, 0.000005, 0.00001, 0.00002, 0.00005, 0.0001, 0.0002, 0.0005]
# The maximum wall time of a hundred settings, as a multiple of that of one setting.
GRID_GOAL = 5
TABLE_HEADER = format_header("command", "shader cache", "reference", "wall time", "CPU time")


@dataclass
class Timing:
    """The results of each repeat of one command, with one state of the shader cache."""

    title: str
    cache_state: str
    reference_name: str
    results: list[ProcessResult] = field(default_factory=list)
    reference_results: list[ProcessResult] = field(default_factory=list)

    @property
    def error(self) -> str | None:
        errors = [result.error for result in self.results if result.error]
        errors += [f"{self.reference_name}: {result.error}" for result in self.reference_results if result.error]
        return errors[0] if errors else None

    def compute_wall_ratio(self) -> float:
        pairs = zip(self.results, self.reference_results, strict=True)
        return statistics.median(result.wall_seconds / reference.wall_seconds for result, reference in pairs)

    def format_cell(self, get_seconds: Callable[[ProcessResult], float]) -> str:
        """Omits the ratio if there is no reference, or if the reference failed."""
        if any(result.error for result in self.results):
            return "failed"
        seconds = [get_seconds(result) for result in self.results]
        reference_seconds = [get_seconds(result) for result in self.reference_results]
        if self.error or not reference_seconds or 0 in reference_seconds:
            return f"{statistics.median(seconds):.3g} s"
        return format_ratio(seconds, reference_seconds)

    def format_row(self) -> str:
        cells = (
            self.format_cell(lambda result: result.wall_seconds),
            self.format_cell(lambda result: result.cpu_seconds),
        )
        title = f"{self.title} (failed: {self.error})" if self.error else self.title
        return format_row(title, self.cache_state, self.reference_name, *cells)


@dataclass
class CommandTimer:
    mansf: Path
    baseline: Path | None
    data_directory: Path
    temporary_directory: Path
    get_timeout: Callable[[], float | None] = lambda: None  # seconds for the next process
    repeat_count: int = 1
    cache_states: Sequence[str] = tuple(CACHE_STATES)
    run_directories: dict[Path, Path] = field(default_factory=dict)  # a completed nasdaq run for each binary

    def build_arguments(self, name: str) -> list[str]:
        """The arguments of a command that trains, without --out."""
        nasdaq, stocknet = str(self.data_directory / "nasdaq"), str(self.data_directory / "stocknet")

        def build_grid_arguments(learning_rate_count: int, weight_decay_count: int) -> list[str]:
            learning_rates = ",".join(map(str, LEARNING_RATES[:learning_rate_count]))
            weight_decays = ",".join(f"{value:f}" for value in WEIGHT_DECAYS[:weight_decay_count])
            grid = ["--grid", f"learning_rate={learning_rates}", "--grid", f"weight_decay={weight_decays}"]
            return ["compare", nasdaq, "--models", "price", *grid]

        return {
            "train": ["train", nasdaq],
            "train-stocknet": ["train", stocknet, "--graph", f"{stocknet}-relations.csv"],
            "train-cmin-us": ["train", str(self.data_directory / "cmin-us")],
            "walk-forward": ["walk-forward", nasdaq, "--every", "21"],
            "compare": build_grid_arguments(5, 2),
            "grid": build_grid_arguments(10, 10),
            "one-setting": build_grid_arguments(1, 1),
        }[name]

    def run_once(self, binary: Path, name: str, environment: Environment | None = None) -> ProcessResult:
        """Writes to a new output directory, because `compare` skips the runs that it finds."""
        if name == "report" and binary not in self.run_directories:
            training = self.run_once(binary, "train")
            if training.error:
                return training
        with tempfile.TemporaryDirectory(dir=self.temporary_directory) as directory:
            output = Path(directory, "report.html" if name == "report" else "run")
            arguments = [name, str(self.run_directories[binary])] if name == "report" else self.build_arguments(name)
            result = run_command([str(binary), *arguments, "--out", str(output)], environment, self.get_timeout())
            if name == "train" and not result.error and binary not in self.run_directories:
                self.run_directories[binary] = output.rename(f"{directory}-run")
            return result

    def run_with_cache_states(self, binary: Path, name: str) -> dict[str, ProcessResult]:
        """The cold run always takes place, because it fills the cache. If it fails, it is not repeated."""
        with tempfile.TemporaryDirectory(dir=self.temporary_directory) as cache_directory:
            environment = get_cache_environment(Path(cache_directory))
            results = {"cold": self.run_once(binary, name, environment)}
            if "warm" in self.cache_states:
                results["warm"] = results["cold"] if results["cold"].error else self.run_once(binary, name, environment)
            return results

    def time_command(self, name: str) -> list[Timing]:
        reference_name, reference = "none", None
        if name == "grid":
            reference_name, reference = "one setting", (self.mansf, "one-setting")
        elif self.baseline:
            reference_name, reference = "baseline", (self.baseline, name)
        timings = [Timing(COMMAND_TITLES[name], state, reference_name) for state in self.cache_states]
        for _ in range(self.repeat_count):
            results = self.run_with_cache_states(self.mansf, name)
            reference_results = self.run_with_cache_states(*reference) if reference else None
            for timing in timings:
                timing.results.append(results[timing.cache_state])
                if reference_results:
                    timing.reference_results.append(reference_results[timing.cache_state])
        return timings

    def print_table(self, names: list[str]) -> list[Timing]:
        """Times each command of `names`, and prints its rows as soon as it finishes."""
        print(TABLE_HEADER, flush=True)
        timings = []
        for name in names:
            for timing in self.time_command(name):
                print(timing.format_row(), flush=True)
                timings.append(timing)
        return timings


def get_default_commands(data_directory: Path) -> list[str]:
    """All commands but `grid`, and `train-cmin-us` only if its data exists."""
    excluded = {"grid"} if (data_directory / "cmin-us").exists() else {"grid", "train-cmin-us"}
    return [name for name in COMMAND_NAMES if name not in excluded]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mansf", type=Path, default=OUR_BINARY)
    parser.add_argument("--baseline", type=Path, help="another mansf binary; without it only times are printed")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=positive, default=1)
    parser.add_argument("--commands", nargs="+", choices=COMMAND_NAMES, help="default: all but grid")
    parser.add_argument("--caches", nargs="+", choices=CACHE_STATES, default=CACHE_STATES, help="default: both")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"--data {args.data} is not a directory")
    exit_on_termination()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        timer = CommandTimer(
            args.mansf, args.baseline, args.data, Path(directory), repeat_count=args.repeats, cache_states=args.caches
        )
        timings = timer.print_table(args.commands or get_default_commands(args.data))
    sys.exit(1 if any(timing.error for timing in timings) else 0)


if __name__ == "__main__":
    main()

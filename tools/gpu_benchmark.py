"""Checks, tunes, compares and profiles mansf on a GPU. It needs no Rust and no network.

    python tools/gpu_benchmark.py --mansf BINARY --data DIR [--baseline OLD_BINARY] [--encoder DIRECTORY]
    python tools/gpu_benchmark.py --mansf BINARY --data DIR --stages models profile --cases default --modes graphs

DIR holds nasdaq/, stocknet/, stocknet-relations.csv and optionally cmin-us/, or those that the selected stages read.
MANSF_ADAPTER picks our adapter, and CUDA_VISIBLE_DEVICES PyTorch's.

Stages, in the order in which they run:
    check      `mansf adapters --check`
    tune       `mansf adapters --tune`
    models     an epoch and a prediction of each case, beside each mode of PyTorch
    grid       `mansf compare` with a hundred settings, beside one setting
    profile    `mansf profile` for each case's shape
    commands   whole commands, beside --baseline if it is given
    encoder    the sentence model of --encoder, beside sentence-transformers

Every command has a timeout, and the run has a deadline. Results are printed as they come, and each side's full report
goes to the standard error. The exit status is 1 if anything failed or timed out. A missed goal does not change it.
"""

import argparse
import contextlib
import importlib.util
import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from compare_speed import (
    MODES,
    READY_MESSAGE,
    TOOLS,
    Comparison,
    Environment,
    Process,
    Result,
    beside,
    check_adapter,
    exit_on_termination,
    format_header,
    format_row,
    get_cache_environment,
    parse_result,
    positive,
    print_row,
    run_command,
    shapes,
    start_process,
)
from time_whole_commands import COMMAND_NAMES, GRID_GOAL, TABLE_HEADER, CommandTimer, Timing, get_default_commands


@dataclass(frozen=True)
class Case:
    title: str
    shape: str  # in compare_speed.py
    seeds: int
    goal: float  # for an epoch, as PyTorch's fastest mode over ours


CASES = {
    "default": Case("the default model, three seeds", "nasdaq", 3, 5),
    "default-one-seed": Case("the default model, one seed", "nasdaq", 1, 5),
    "stocknet": Case("StockNet's data", "stocknet", 1, 3),
    "ten-seeds": Case("StockNet's data, ten seeds", "stocknet", 10, 5),
    "500": Case("500 stocks", "500", 1, 2),
    "stocknet-model": Case("--model stocknet", "stocknet-model", 1, 2),
    "alpha158": Case("158 features over 60 days", "alpha158", 1, 3),
}
STAGES = ["check", "tune", "models", "grid", "profile", "commands", "encoder"]
EAGER_GOAL = 10
SAMPLE_STEPS = 64
TIME_KEYS = ["epoch_seconds", "predict_seconds"]
# Seconds for each kind of command. A --minutes above DEFAULT_MINUTES scales them.
TIMEOUTS = {
    "check": 45,
    "tune": 90,
    "mansf": 45,
    "warm-up": 180,
    "torch": 45,
    "command": 90,
    "profile": 20,
    "encoder": 70,
}
DEFAULT_MINUTES = 9
# The mode to try when a mode fails. It is otherwise omitted, because it should be slower.
FALLBACKS = {
    "graphs": "graphs-no-cudnn",
    "compile-graphs": "compile-graphs-no-cudnn",
    "compile-graphs-no-cudnn": "compile",
}
# Inductor's default is a worker for each core in each process, and several processes compile at once.
INDUCTOR_WORKER_COUNT = 4

METHOD = f"""A cell is PyTorch's seconds over ours. PyTorch predicts as many days in a step as we do.
It trains seeds one after another, so it is charged one seed's time for each seed.
Every batch needs its own CUDA graph. So in every mode PyTorch trains on at most {SAMPLE_STEPS} evenly spaced batches,
and its time is scaled to the epoch. We train on all of them.
The compiled modes compile the model with its loss. For the default model, a GRU of one step from a zero state, they
replace nn.GRU with F.linear and pointwise operations that torch.compile fuses, with the same parameters and gradients.
All PyTorch processes compile and capture in parallel, and then wait. Each is timed while the others are idle."""


@dataclass
class Benchmark:
    args: argparse.Namespace
    directory: Path
    start_time: float = field(default_factory=time.monotonic)
    comparisons: dict[str, Comparison] = field(default_factory=dict)  # by shape
    mansf_results: dict[Case, Result] = field(default_factory=dict)
    torch_results: dict[tuple[str, str], Result] = field(default_factory=dict)  # by shape and mode
    command_timings: list[Timing] = field(default_factory=list)
    summary_lines: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def cases(self) -> list[Case]:
        return [case for name, case in CASES.items() if name in self.args.cases]

    @property
    def shape_flags(self) -> dict[str, list[str]]:
        return {case.shape: shapes(self.args.data)[case.shape] for case in self.cases}

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.start_time

    def get_timeout(self, kind: str) -> float:
        scale: float = max(1, self.args.minutes / DEFAULT_MINUTES)
        return min(TIMEOUTS[kind] * scale, 60 * self.args.minutes - self.elapsed_seconds)

    def print_heading(self, title: str) -> None:
        print(f"\n## {title} (at {self.elapsed_seconds:.0f} s)\n", flush=True)

    def record_failure(self, title: str, error: str) -> None:
        self.failures.append(f"{title}: {error}")
        print(f"FAILED {title}: {error}", flush=True)

    def record_summary_line(self, line: str) -> None:
        self.summary_lines.append(line)
        print(line, flush=True)

    def get_shape_cache(self, shape: str) -> Environment:
        """Shared by all commands on `shape`, so that they compile each shader once."""
        return get_cache_environment(self.directory / f"cache-{shape}")

    def run_mansf(self, title: str, kind: str, arguments: list[str], environment: Environment | None = None) -> None:
        """Runs a command of mansf, and prints its output."""
        self.print_heading(title)
        finished = run_command([str(self.args.mansf), *arguments], environment, self.get_timeout(kind))
        print(finished.stderr + finished.stdout, end="", flush=True)
        if finished.error:
            self.record_failure(title, finished.error)

    def time_mansf(self, case: Case) -> None:
        args, market = self.args, self.directory / f"{case.shape}.safetensors"
        comparison = Comparison(self.shape_flags[case.shape], market, args.device, args.epochs, SAMPLE_STEPS)
        result = comparison.time_mansf(
            args.mansf, case.seeds, self.get_shape_cache(case.shape), self.get_timeout("mansf")
        )
        print(json.dumps({case.title: result}), file=sys.stderr, flush=True)
        if "error" in result:
            return self.record_failure(f"{case.title}, mansf", result["error"])
        self.comparisons[case.shape], self.mansf_results[case] = comparison, result
        print(format_row(case.title, "mansf", "", *(f"{result[key]:.3g} s" for key in TIME_KEYS)), flush=True)

    def get_mansf_results(self, shape: str) -> dict[Case, Result]:
        return {case: result for case, result in self.mansf_results.items() if case.shape == shape}

    def time_torch(self, jobs: list[tuple[str, str]]) -> None:
        """Warms up a process for each (shape, mode) in parallel, and then times them one at a time."""
        with contextlib.ExitStack() as stack:
            processes: dict[tuple[str, str], Process] = {}
            for shape, mode in jobs:
                command = self.comparisons[shape].build_torch_command(mode, [*self.get_mansf_results(shape).values()])
                environment = self.get_shape_cache(shape) | {
                    "TORCHINDUCTOR_COMPILE_THREADS": str(INDUCTOR_WORKER_COUNT)
                }
                processes[shape, mode] = stack.enter_context(start_process([*command, "--pause"], environment))
            deadline = time.monotonic() + self.get_timeout("warm-up")
            while any(map(is_warming_up, processes.values())) and time.monotonic() < deadline:
                time.sleep(0.2)
            # Processes that are still warming up are killed first, so that they cannot slow the others.
            for job, process in sorted(processes.items(), key=lambda item: not is_warming_up(item[1])):
                timeout = 0 if is_warming_up(process) else max(0, self.get_timeout("torch"))
                self.record_torch_result(*job, parse_result(process.finish(timeout)))

    def record_torch_result(self, shape: str, mode: str, result: Result) -> None:
        """One result of PyTorch serves every case of `shape`."""
        self.torch_results[shape, mode] = result
        print(json.dumps({f"{shape}, {mode}": result}), file=sys.stderr, flush=True)
        for case, mansf_result in self.get_mansf_results(shape).items():
            if not print_row(case.title, "mansf", mode, [mansf_result], [result], TIME_KEYS):
                self.failures.append(f"{case.title}, {mode}: {beside(mansf_result, result)['error']}")

    def get_fallback_jobs(self) -> list[tuple[str, str]]:
        """The untried fallbacks of the modes that failed, unless by a timeout."""
        jobs = [
            (shape, FALLBACKS[mode])
            for (shape, mode), result in self.torch_results.items()
            if mode in FALLBACKS and "error" in result and not result["error"].startswith("timed out")
        ]
        return [job for job in jobs if job not in self.torch_results]

    def time_models(self) -> None:
        self.print_heading("Beside PyTorch")
        print(f"{METHOD}\n\n{format_header('case', 'ours', 'theirs', 'training', 'prediction')}", flush=True)
        for case in self.cases:
            self.time_mansf(case)
        jobs = []
        for shape, comparison in self.comparisons.items() if self.args.modes else []:
            if error := comparison.export(self.args.mansf, self.get_timeout("mansf")):
                self.record_failure(f"exporting {shape}", error)
            else:
                jobs += [(shape, mode) for mode in self.args.modes]
        while jobs and self.get_timeout("warm-up") > 0:
            self.time_torch(jobs)
            jobs = self.get_fallback_jobs()
        for shape, mode in jobs:
            self.record_failure(f"{shape}, {mode}", "the deadline passed before it started")

    def time_commands(self, title: str, names: list[str]) -> list[Timing]:
        self.print_heading(title)
        args = self.args
        timer = CommandTimer(args.mansf, args.baseline, args.data, self.directory, partial(self.get_timeout, "command"))
        timings = timer.print_table(names)
        self.command_timings += timings
        self.failures += [f"{timing.title}: {timing.error}" for timing in timings if timing.error]
        return timings

    def time_grid(self) -> None:
        for timing in self.time_commands("A grid of settings", ["grid"]):
            if not timing.error:
                ratio = timing.compute_wall_ratio()
                self.record_summary_line(
                    f"A hundred settings take {ratio:.2f} times as long as one, with a {timing.cache_state} "
                    f"shader cache: the goal of at most {GRID_GOAL} is {'met' if ratio <= GRID_GOAL else 'missed'}."
                )

    def profile_shapes(self) -> None:
        for shape, flags in self.shape_flags.items():
            self.run_mansf(f"The profile of {shape}", "profile", ["profile", *flags], self.get_shape_cache(shape))

    def time_encoder(self) -> None:
        args = self.args
        self.print_heading("The sentence encoder")
        if args.encoder is None or importlib.util.find_spec("sentence_transformers") is None:
            reason = "no --encoder was given" if args.encoder is None else "sentence-transformers is not installed"
            return self.record_summary_line(f"The sentence encoder was not timed, because {reason}.")
        command = [sys.executable, str(TOOLS / "bench_encoder.py"), str(args.data / "stocknet/tweet/raw")]
        command += ["--mansf", str(args.mansf), "--model", str(args.encoder.resolve()), "--device", args.device]
        if args.device == "cuda":
            command += ["--texts", "10000", "--batch-sizes", "256", "1024", "--precisions", "f32", "f16"]
        else:
            command += ["--texts", "128", "--batch-sizes", "32"]
        finished = run_command(command, {"HF_HUB_OFFLINE": "1"}, self.get_timeout("encoder"))
        print(finished.stderr + finished.stdout, end="", file=sys.stderr, flush=True)
        # One precision may have finished though the other did not.
        for line in finished.stdout.splitlines(keepends=True):
            if line.startswith("{") and line.endswith("}\n"):
                report = json.loads(line)
                python_seconds = min(report["python_seconds_by_batch_size"].values())
                self.record_summary_line(
                    f"The sentence encoder in {report['precision']}, on {report['texts']} texts: "
                    f"{python_seconds:.3g} / {report['mansf_seconds']:.3g} s = {report['ratio']:.2f}x."
                )
        if finished.error:
            self.record_failure("The sentence encoder", finished.error)

    def run_stages(self) -> None:
        stages: dict[str, Callable[[], object]] = {
            "check": partial(self.run_mansf, "The check", "check", ["adapters", "--check"]),
            "tune": partial(self.run_mansf, "The tuning", "tune", ["adapters", "--tune"]),
            "models": self.time_models,
            "grid": self.time_grid,
            "profile": self.profile_shapes,
            "commands": partial(self.time_commands, "Whole commands", self.args.commands),
            "encoder": self.time_encoder,
        }
        for name in STAGES:
            if name in self.args.stages:
                stages[name]()

    def format_goal(self, ratio: float, goal: float, missing_modes: list[str]) -> str:
        """A mode that did not finish might have been the fastest, so without it a goal can only be missed."""
        if self.args.device != "cuda":
            return f"{goal:g}x on a GPU"
        if ratio < goal:
            return f"{goal:g}x, missed"
        return f"{goal:g}x, undecided without {' and '.join(missing_modes)}" if missing_modes else f"{goal:g}x, met"

    def compute_ratios(self, case: Case, key: str) -> dict[str, float]:
        """PyTorch's time `key` over ours, for each mode that succeeded."""
        mansf_result = self.mansf_results.get(case, {"error": "it did not run"})
        results = {
            mode: beside(mansf_result, result)
            for (shape, mode), result in self.torch_results.items()
            if shape == case.shape
        }
        return {mode: result[key] / mansf_result[key] for mode, result in results.items() if "error" not in result}

    def format_summary_row(self, case: Case) -> str:
        training, prediction = (self.compute_ratios(case, key) for key in TIME_KEYS)
        goal, eager_goal = f"{case.goal:g}x", f"{EAGER_GOAL}x"
        if training:
            missing_modes = [mode for mode in get_default_modes(self.args.device) if mode not in training]
            goal = self.format_goal(min(training.values()), case.goal, missing_modes)
        if "eager" in training:
            eager_goal = self.format_goal(training["eager"], EAGER_GOAL, [])
        training_cells = [format_fastest_ratio(training), goal, format_eager_ratio(training), eager_goal]
        return format_row(case.title, *training_cells, format_fastest_ratio(prediction), format_eager_ratio(prediction))

    def print_summary(self) -> None:
        self.print_heading("Summary")
        for failure in self.failures:
            print(f"FAILED {failure}")
        for adapter in sorted({result["adapter"] for result in self.mansf_results.values()}):
            print(f"mansf ran on {adapter}.")
        for version, device in {
            (result["torch"], result["device"]) for result in self.torch_results.values() if "torch" in result
        }:
            print(f"PyTorch {version} ran on {device}.")
        for line in self.summary_lines:
            print(line)
        if self.command_timings:
            print("", TABLE_HEADER, *(timing.format_row() for timing in self.command_timings), sep="\n")
        if "models" in self.args.stages:
            training_columns = ["epoch, fastest mode", "goal", "epoch, eager", "goal"]
            header = format_header(
                "PyTorch over ours", *training_columns, "prediction, fastest mode", "prediction, eager"
            )
            print("", header, *map(self.format_summary_row, self.cases), sep="\n")


def is_warming_up(process: Process) -> bool:
    return process.is_running() and READY_MESSAGE not in process.read_stdout()


def format_fastest_ratio(ratios: dict[str, float]) -> str:
    if not ratios:
        return "not measured"
    mode = min(ratios, key=lambda mode: ratios[mode])
    return f"{ratios[mode]:.2f}x ({mode})"


def format_eager_ratio(ratios: dict[str, float]) -> str:
    return f"{ratios['eager']:.2f}x" if "eager" in ratios else "not measured"


def get_default_modes(device: str) -> list[str]:
    return ["graphs", "eager", "compile-graphs"] if device == "cuda" else ["eager"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mansf", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--baseline", type=Path, help="another mansf binary, for the stage `commands`")
    parser.add_argument("--encoder", type=Path, metavar="DIRECTORY", help="a sentence-transformers model")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="default: all")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), help="default: all")
    parser.add_argument("--commands", nargs="+", choices=COMMAND_NAMES, help="default: all but compare and grid")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda", help="PyTorch's")
    parser.add_argument(
        "--modes", nargs="*", choices=MODES, help="default: graphs eager compile-graphs; none: only mansf"
    )
    parser.add_argument("--epochs", type=positive, default=5, help="epochs to time, after one that is not timed")
    parser.add_argument("--minutes", type=positive, default=DEFAULT_MINUTES, help="the deadline (default: %(default)s)")
    args = parser.parse_args()
    args.modes = get_default_modes(args.device) if args.modes is None else list(dict.fromkeys(args.modes))
    args.commands = args.commands or [name for name in get_default_commands(args.data) if name != "compare"]
    for path in (args.data, args.encoder):
        if path is not None and not path.exists():
            parser.error(f"{path} does not exist")
    exit_on_termination()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        benchmark = Benchmark(args, Path(directory))
        print(f"The adapter is {check_adapter(args.mansf, args.device, benchmark.get_timeout('check'))}.", flush=True)
        try:
            benchmark.run_stages()
        finally:
            benchmark.print_summary()
    sys.exit(1 if benchmark.failures else 0)


if __name__ == "__main__":
    main()

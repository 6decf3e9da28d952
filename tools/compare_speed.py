"""Runs mansf and PyTorch in turn on the same markets, and prints PyTorch's time over ours.

    python tools/compare_speed.py --data DIR                  # on the CPU
    python tools/compare_speed.py --data DIR --device cuda    # eager, torch.compile, CUDA graphs, and the two together
    python tools/compare_speed.py --data DIR --repeats 5 --baseline OLD_MANSF

DIR holds stocknet/, stocknet-relations.csv, sp500/ and nasdaq/; without it the real shapes are left out. Each side runs
in a process of its own with empty compile caches, and `whole` is that process from start to end: start-up, then
1 + EPOCHS epochs and as many predictions. PyTorch starts from ready tensors, and mansf from the files.

PyTorch predicts as many days in a step as we do. For several seeds it is charged one start-up, and one seed's epochs
and predictions for each. With --repeats the sides take turns, and a cell has the median times, then the least and the
most of the repeats' ratios.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).parent
OUR_BINARY = TOOLS.parent / "target/release/mansf"
LARGE = ["--stocks", "500", "--posts-per-day", "8", "--degree", "20"]
RANKING = ["--model", "price", "--hidden", "32", "--average-steps", "1000"]
WIDE = ["--stocks", "1000", "--days", "24", "--posts-per-day", "0", "--degree", "0", "--feature-count", "158"]
TIMES = {"epoch_seconds": "training", "predict_seconds": "prediction", "whole_seconds": "whole"}
MODES = ["eager", "compile", "graphs", "compile-graphs", "graphs-no-cudnn", "compile-graphs-no-cudnn"]
# The line that `bench_torch.py --pause` prints before it waits for its standard input to close.
READY_MESSAGE = "ready to be timed"
# The flags of `mansf bench` that an exported market does not record, and that bench_torch.py therefore takes too.
SHARED_FLAGS = ["--batch-days", "--model", "--hidden", "--heads", "--loss", "--average-steps"]
CACHES = ["MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR"]

# What a side printed, or only an "error".
Result = dict[str, Any]
Environment = dict[str, str]


def shapes(data: Path | None) -> dict[str, list[str]]:
    untuned = ["--stocks", "137", "--days", "40", "--posts-per-day", "3", "--degree", "7"]
    untuned_default = ["--stocks", "613", "--days", "400", "--posts-per-day", "0", "--degree", "0"]
    untuned_default += ["--feature-count", "41", *RANKING, "--lookback", "1", "--batch-days", "1", "--loss", "rank"]
    random = {
        "small": ["--stocks", "10", "--days", "700", "--posts-per-day", "1", "--degree", "3"],
        "500": [*LARGE, "--days", "64"],
        "hub": [*LARGE, "--days", "64", "--topology", "hub"],
        # PyTorch keeps several tensors of 2 KB an edge: at 8 days a step that is more than 20 GB.
        "complete": [*LARGE, "--days", "8", "--topology", "complete", "--batch-days", "2"],
        # These two show what a user's own sizes get, so no kernel may be tuned for them.
        "untuned": [*untuned, "--hidden", "48", "--heads", "4"],
        "untuned-default": untuned_default,
        # qlib's Alpha158, over the 60 days that its sequence models read, in the preset's steps for that lookback.
        "alpha158": [*WIDE, *RANKING, "--lookback", "60", "--batch-days", "8", "--loss", "correlation"],
    }
    if data is None:
        return random
    stocknet = [str(data / "stocknet"), "--graph", str(data / "stocknet-relations.csv")]
    real = {"stocknet": stocknet, "sp500": [str(data / "sp500")], "stocknet-model": [*stocknet, "--model", "stocknet"]}
    real["nasdaq"] = [str(data / "nasdaq"), *RANKING, "--features", "all", "--lookback", "1"]
    real["nasdaq"] += ["--batch-days", "1", "--loss", "rank"]
    return real | random


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def format_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def format_header(*column_names: str) -> str:
    return f"{format_row(*column_names)}\n|{'---|' * len(column_names)}"


@dataclass
class ProcessResult:
    stdout: str = ""
    stderr: str = ""
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0  # user and system; valid only if no other child process exited meanwhile
    error: str | None = None


def cause(stderr: str, status: int) -> str:
    """The line that says why a command failed. PyTorch follows its exceptions with advice, so it may not be last."""
    lines = stderr.strip().splitlines()
    if status < 0 or not lines:
        return f"signal {-status}" if status < 0 else f"exit status {status}"
    exceptions = [line for line in lines if re.match(r"[\w.]*(Error|Exception|Failed|Hit|error): ", line)]
    return exceptions[0] if exceptions else lines[-1]


def get_children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


class Process:
    """A running command in its own process group, with its output in `directory`."""

    def __init__(self, command: list[str], environment: Environment, directory: Path) -> None:
        # A pipe for the output would stay open for as long as any of the command's children lived.
        self.stdout_path, self.stderr_path = directory / "stdout", directory / "stderr"
        self.start_time, self.start_cpu_seconds = time.perf_counter(), get_children_cpu_seconds()
        with self.stdout_path.open("w") as stdout, self.stderr_path.open("w") as stderr:
            self.popen = subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, start_new_session=True
            )
        # Popen.wait(timeout) polls at intervals of up to 50 ms, which would be added to the wall time.
        self.waiter = threading.Thread(target=self.popen.wait, daemon=True)
        self.waiter.start()

    def is_running(self) -> bool:
        return self.waiter.is_alive()

    def read_stdout(self) -> str:
        return self.stdout_path.read_text(errors="replace")

    def finish(self, timeout: float | None) -> ProcessResult:
        """Closes the standard input and waits for the exit. The process is killed after `timeout` seconds."""
        assert self.popen.stdin
        self.popen.stdin.close()
        self.waiter.join(timeout)
        wall_seconds, status = time.perf_counter() - self.start_time, self.popen.returncode
        cpu_seconds = get_children_cpu_seconds() - self.start_cpu_seconds
        self.kill()
        result = ProcessResult(
            self.read_stdout(), self.stderr_path.read_text(errors="replace"), wall_seconds, cpu_seconds
        )
        if status != 0:
            result.error = f"timed out after {wall_seconds:.0f} s" if status is None else cause(result.stderr, status)
        return result

    def kill(self) -> None:
        """Also kills its children, such as torch.compile's workers, which would slow the next measurement."""
        if not self.is_running():
            return
        if sys.platform == "win32":
            self.popen.kill()
        else:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        # A process that is blocked in a driver may not exit even now.
        self.waiter.join(2)


def get_cache_environment(directory: Path) -> Environment:
    """The variables that put the drivers' shader caches and Inductor's cache in `directory`, which is created."""
    directory.mkdir(parents=True, exist_ok=True)
    return dict.fromkeys(CACHES, str(directory))


@contextlib.contextmanager
def start_process(command: list[str], environment: Environment | None = None) -> Iterator[Process]:
    """Starts `command` with empty compile caches, unless `environment` names others, and kills it on exit."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        defaults = os.environ | get_cache_environment(Path(directory, "cache"))
        process = Process(command, defaults | (environment or {}), Path(directory))
        try:
            yield process
        finally:
            process.kill()


def run_command(
    command: list[str], environment: Environment | None = None, timeout: float | None = None
) -> ProcessResult:
    """Runs `command` as `start_process` does, and waits for it. A failure is returned in `error`, and not raised."""
    if timeout is not None and timeout <= 0:
        return ProcessResult(error="the deadline passed before it started")
    try:
        with start_process(command, environment) as process:
            return process.finish(timeout)
    except OSError as error:
        return ProcessResult(error=str(error))


def parse_result(finished: ProcessResult) -> Result:
    """The JSON object that a command printed, and its wall time. If it failed, the end of its stderr is printed."""
    if finished.error:
        print(*finished.stderr.splitlines(keepends=True)[-60:], sep="", end="", file=sys.stderr, flush=True)
        return {"error": finished.error}
    try:
        result: Result = json.JSONDecoder().raw_decode(finished.stdout, finished.stdout.index("{"))[0]
    except ValueError:
        return {"error": "it printed no JSON object"}
    return result | {"whole_seconds": finished.wall_seconds}


def refuse_software(adapter: str, device: str) -> None:
    """Exits if the adapter, as mansf describes it, is a software one and PyTorch has a GPU."""
    if device != "cpu" and "(software, " in adapter:
        raise SystemExit(
            f"{adapter} runs on the CPU, so it is not timed against CUDA. Install the GPU's Vulkan driver, "
            "choose one of `mansf adapters` with MANSF_ADAPTER, or pass --device cpu."
        )


def check_adapter(mansf: Path, device: str, timeout: float | None = None) -> str:
    """The adapter that mansf should open. This refuses early; each result's own adapter is checked as well."""
    finished = run_command([str(mansf), "adapters", "--json"], timeout=timeout)
    if finished.error:
        raise SystemExit(f"`{mansf} adapters` failed: {finished.error}")
    adapters = ["{name} ({kind}, {backend}, {driver})".format(**adapter) for adapter in json.loads(finished.stdout)]
    requested = os.environ.get("MANSF_ADAPTER") or "0"
    if requested.isdecimal() and int(requested) < 100:
        matching = adapters[int(requested) :]
    else:
        matching = [adapter for adapter in adapters if requested.lower() in adapter.lower()]
    if not matching:
        raise SystemExit(f"No adapter matches {requested!r}. This machine has {'; '.join(adapters) or 'none'}.")
    refuse_software(matching[0], device)
    return matching[0]


@dataclass
class Comparison:
    """One shape, and the commands that time each side on it."""

    flags: list[str]
    market: Path  # where it is exported for PyTorch
    device: str
    epochs: int
    sample_steps: int | None = None

    def export(self, mansf: Path, timeout: float | None = None) -> str | None:
        """Returns the error, if there is one."""
        return run_command([str(mansf), "bench", *self.flags, "--export", str(self.market)], timeout=timeout).error

    def time_mansf(
        self, mansf: Path, seeds: int, environment: Environment | None = None, timeout: float | None = None
    ) -> Result:
        options = ["--epochs", str(self.epochs), "--seeds", str(seeds), "--json"]
        result = parse_result(run_command([str(mansf), "bench", *self.flags, *options], environment, timeout))
        if "error" in result:
            return result
        refuse_software(result["adapter"], self.device)
        if "predict_days" not in result:
            # Version 0.2.0 does not report it, and takes 16,384 // (stocks * seeds) days, from 8 to 64.
            result["predict_days"] = min(max(16_384 // (self.stocks() * seeds), 8), 64)
        return result

    def stocks(self) -> int:
        """Read from the exported market's header, which is its length and then JSON."""
        with self.market.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        return int(header["counts"]["shape"][1])

    def build_torch_command(self, mode: str, ours: list[Result]) -> list[str]:
        """The command that times one seed, and a prediction with the batch size of each result in `ours`."""
        command = [sys.executable, str(TOOLS / "bench_torch.py"), str(self.market), "--device", self.device]
        command += ["--mode", mode, "--epochs", str(self.epochs)]
        command += [word for pair in pairwise(self.flags) if pair[0] in SHARED_FLAGS for word in pair]
        if days := {str(us["predict_days"]) for us in ours if "error" not in us}:
            command += ["--predict-days", *sorted(days)]
        if self.sample_steps:
            command += ["--sample-steps", str(self.sample_steps)]
        return command


def beside(us: Result, them: Result) -> Result:
    """Their times for the work that we did. PyTorch's are scaled from one seed, with one start-up for all."""
    if "error" in us or "error" in them:
        return {"error": us.get("error") or them["error"]}
    work = [f"{side['posts']} posts in {side['steps']} steps" for side in (us, them)]
    if work[0] != work[1]:
        return {"error": f"the two sides did not do the same work: {work[0]}, and {work[1]}"}
    if "torch" not in them:
        return them
    prediction = them["predictions"][str(us["predict_days"])]
    epoch, predict = us["seeds"] * them["epoch_seconds"], us["seeds"] * prediction["seconds"]
    startup = them["whole_seconds"] - them["working_seconds"]
    notes = []
    if them["timed_steps"] != them["steps"]:
        notes.append(f"scaled from {them['timed_steps']} of {them['steps']} batches")
    if prediction["days"] != us["predict_days"]:
        notes.append(f"predicts {prediction['days']} days a step and not {us['predict_days']}, to fit in memory")
    whole = startup + (1 + them["epochs"]) * (epoch + predict)
    return {"epoch_seconds": epoch, "predict_seconds": predict, "whole_seconds": whole, "notes": notes}


def format_ratio(numerators: list[float], denominators: list[float]) -> str:
    """The median seconds of each side, and the range of the repeats' ratios."""
    ratios = [numerator / denominator for numerator, denominator in zip(numerators, denominators, strict=True)]
    span = f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else f"{ratios[0]:.2f}"
    return f"{statistics.median(numerators):.3g} / {statistics.median(denominators):.3g} s = {span}x"


def print_row(
    shape: str, side: str, rival: str, ours: list[Result], theirs: list[Result], keys: Collection[str] = TIMES.keys()
) -> bool:
    """Takes a result of each side for each repeat, and prints a cell for each of `keys`. False if any result failed."""
    theirs = [beside(us, them) for us, them in zip(ours, theirs, strict=True)]
    if errors := [them["error"] for them in theirs if "error" in them]:
        cells = [f"failed: {errors[0]}", *[""] * (len(keys) - 1)]
    else:
        cells = [format_ratio([them[key] for them in theirs], [us[key] for us in ours]) for key in keys]
        rival = ", ".join([rival, *theirs[0].get("notes", [])])
    print(format_row(shape, side, rival, *cells), flush=True)
    return not errors


def our_sides(args: argparse.Namespace) -> dict[str, tuple[Path, Environment]]:
    sides: dict[str, tuple[Path, Environment]] = {"mansf": (args.mansf, {})}
    sides |= {f"mansf, {Path(icd).parts[-5]}": (args.mansf, {"VK_ICD_FILENAMES": icd}) for icd in args.driver}
    return sides | ({"baseline": (args.baseline, {})} if args.baseline else {})


def compare(name: str, flags: list[str], args: argparse.Namespace) -> bool:
    """Prints a row for each of our runs and PyTorch's modes, and one for the baseline. False if any of them failed."""
    sides = our_sides(args)
    results: dict[str, list[Result]] = {side: [] for side in [*sides, *args.modes]}
    with tempfile.TemporaryDirectory() as directory:
        market = Path(directory) / "market.safetensors"
        comparison = Comparison(flags, market, args.device, args.epochs, args.sample_steps)
        if error := comparison.export(args.mansf):
            return print_row(name, "mansf", "", [{"error": error}], [{}])
        for _ in range(args.repeats):
            for side, (binary, environment) in sides.items():
                results[side].append(comparison.time_mansf(binary, args.seeds, environment))
            for mode in args.modes:
                command = comparison.build_torch_command(mode, [results[side][-1] for side in sides])
                results[mode].append(parse_result(run_command(command)))

    rows = [(side, mode) for side in sides for mode in args.modes] + ([("mansf", "baseline")] if args.baseline else [])
    succeeded = [print_row(name, side, rival, results[side], results[rival]) for side, rival in rows]
    print(json.dumps({name: results}), file=sys.stderr)
    return all(succeeded)


def exit_on_termination() -> None:
    """A command has a session of its own, which our signals do not reach. Exiting by an exception stops it."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--mansf", type=Path, default=OUR_BINARY)
    parser.add_argument("--baseline", type=Path, help="another mansf binary, to run beside ours")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="PyTorch's; MANSF_ADAPTER picks ours")
    parser.add_argument("--modes", nargs="*", choices=MODES, help="with none, only the baseline is compared")
    parser.add_argument("--shapes", nargs="+", choices=shapes(Path()))
    parser.add_argument("--epochs", type=positive, default=3)
    parser.add_argument("--repeats", type=positive, default=1, help="how many turns each side takes")
    parser.add_argument("--seeds", type=positive, default=1, help="ours together, and PyTorch's one after another")
    parser.add_argument("--sample-steps", type=positive, help="PyTorch times at most this many training steps")
    parser.add_argument("--driver", action="append", default=[], help="also run with PREFIX/share/vulkan/icd.d/*.json")
    args = parser.parse_args()
    if args.modes is None:
        args.modes = ["eager"] if args.device == "cpu" else ["eager", "compile", "graphs", "compile-graphs"]
    if not args.modes and not args.baseline:
        parser.error("--modes needs a mode, unless there is a --baseline")
    args.modes = list(dict.fromkeys(args.modes))
    known = shapes(args.data)
    if missing := set(args.shapes or []) - set(known):
        parser.error(f"{', '.join(missing)} needs --data")
    exit_on_termination()
    check_adapter(args.mansf, args.device)

    print(format_header("shape", "ours", "theirs", *TIMES.values()), flush=True)
    succeeded = [compare(name, known[name], args) for name in args.shapes or known]
    sys.exit(0 if all(succeeded) else 1)


if __name__ == "__main__":
    main()

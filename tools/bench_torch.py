"""Times a PyTorch model on a market that `mansf bench --export` wrote, and prints one JSON object.

    python tools/bench_torch.py market.safetensors --device cuda --mode graphs

Modes:
    eager
    compile            torch.compile over the model and its loss
    graphs             one CUDA graph for each block's whole step
    compile-graphs     the compiled model inside those graphs
    graphs-no-cudnn, compile-graphs-no-cudnn
                       the same with PyTorch's own GRU kernels, for a cuDNN that cannot be captured

torch.compile does not trace an nn.GRU. With a lookback of 1, the compiled modes therefore use `SingleStepManSF`. They
compile the model `price` for static shapes, and the others for dynamic shapes, because their blocks differ in size.

A mode that does not really engage, or that predicts otherwise than eager PyTorch does, is an error, so that it cannot
pass for a result. On a GPU, products use TF32.
"""

import argparse
import contextlib
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
import torch.fx.experimental._config
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from torch._dynamo.utils import counters

from compare_speed import MODES, READY_MESSAGE, positive
from mansf_torch import (
    VARIANTS,
    Batch,
    Block,
    Days,
    ManSF,
    StockNet,
    make_batch,
    make_block,
    ranking_loss,
    standard_ranks,
)

Step = Callable[[], Tensor]
Market = dict[str, Tensor]
Function = TypeVar("Function", bound=Callable[..., Tensor])
# Modes round differently, above all in TF32. This is the most that a probability may differ from the eager one.
TOLERANCE = 0.02


@dataclass
class Workload:
    model: nn.Module
    training_steps: list[Step]
    epoch_step_count: int  # `training_steps` may be a sample of the epoch
    build_prediction_steps: Callable[[int], list[Step]]  # takes the number of days in a step
    max_prediction_days: int  # the most days in a step that fit in memory


class SingleStepManSF(ManSF):
    """ManSF for a lookback of 1, with a price encoder that torch.compile can fuse.

    One GRU step from a zero state is a linear layer and pointwise operations, and attention over one state is the
    identity. The gradients of `weight_hh` and of the attention weight are zero, and are not computed. Eager calls use
    nn.GRU, so the comparison with eager predictions also tests this formulation.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Reading an attribute of an nn.GRU would cause a graph break.
        self.gru_parameters = tuple(self.price_gru.parameters())

    def encode_prices(self, block: Block) -> Tensor:
        if not torch.compiler.is_compiling():
            return super().encode_prices(block)
        weight_ih, _, bias_ih, bias_hh = self.gru_parameters
        input_r, input_z, input_n = F.linear(block.prices.flatten(0, 1), weight_ih, bias_ih).chunk(3, 1)
        hidden_r, hidden_z, hidden_n = bias_hh.chunk(3)
        candidate = torch.tanh(input_n + torch.sigmoid(input_r + hidden_r) * hidden_n)
        return (1 - torch.sigmoid(input_z + hidden_z)) * candidate


def compile_if_enabled(function: Function, args: argparse.Namespace) -> Function:
    if "compile" not in args.mode:
        return function
    # At the recompile limit, or after an error that is suppressed, PyTorch would silently run eagerly.
    torch._dynamo.config.recompile_limit = 32
    torch._dynamo.config.fail_on_recompile_limit_hit = True
    torch._dynamo.config.suppress_errors = False
    # The dropout rate is a constant, and two sizes that are equal in the first block need not be in the next.
    torch._dynamo.config.specialize_float = True
    torch.fx.experimental._config.use_duck_shape = False
    return cast(Function, torch.compile(function, dynamic=args.model != "price"))


def get_sample_stride(step_count: int, args: argparse.Namespace) -> int:
    """The smallest stride that selects at most `args.sample_steps` of `step_count` steps."""
    return math.ceil(step_count / (args.sample_steps or step_count))


def build_man_sf_workload(market: Market, args: argparse.Namespace) -> Workload:
    counts, labels, present = market["counts"], market["labels"], market["present"].bool()
    first = counts.flatten().cumsum(0).view(counts.shape) - counts
    pairs, loops = market["pairs"], torch.arange(counts.shape[1], device=args.device)
    edges = torch.cat([pairs, pairs.flip(1), loops.unsqueeze(1).expand(-1, 2)]).T
    lookback, embeddings = len(counts) - len(labels) + 1, market["embeddings"]

    def build_block(start: int, days: int) -> Block:
        inputs, targets = slice(start, start + days + lookback - 1), slice(start, start + days)
        prices = market["prices"][inputs]
        return make_block(prices, first[inputs], counts[inputs], edges, present[targets], labels[targets])

    hidden = args.hidden or 64
    shape = (embeddings.shape[1], hidden, args.heads, lookback, 0.3, market["prices"].shape[2])
    model = (SingleStepManSF if lookback == 1 else ManSF)(*shape, variant=args.model).to(args.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-4, fused=True, capturable="graphs" in args.mode)
    weights = [parameter.detach() for parameter in model.parameters()]
    averages = [weight.clone() for weight in weights]
    is_ranking = args.loss != "cross-entropy"
    targets = standard_ranks(market["returns"]) if is_ranking else labels.where(present, -1)

    @partial(compile_if_enabled, args=args)
    def compute_loss(block: Block, target: Tensor) -> Tensor:
        logits = model(block, embeddings)
        if is_ranking:
            return ranking_loss(args.loss, logits, target)
        return F.cross_entropy(logits, target.flatten(), ignore_index=-1)

    @partial(compile_if_enabled, args=args)
    def predict(block: Block) -> Tensor:
        return model(block, embeddings).softmax(1)[:, 1]

    def train(block: Block, target: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = compute_loss(block, target)
        loss.backward()
        optimizer.step()
        if args.average_steps:
            torch._foreach_lerp_(averages, weights, 1 / args.average_steps)
        return loss.detach()

    def build_training_step(start: int) -> Step:
        # Inductor would copy a slice that is not 16-byte aligned in every step.
        return partial(train, build_block(start, args.batch_days), targets[start : start + args.batch_days].clone())

    def build_prediction_steps(days: int) -> list[Step]:
        return [partial(predict, build_block(start, days)) for start in range(0, len(labels), days)]

    has_target = (targets.isfinite() if is_ranking else targets >= 0).any(1).tolist()
    starts = [day for day in range(0, len(labels), args.batch_days) if any(has_target[day : day + args.batch_days])]
    training_steps = [build_training_step(start) for start in starts[:: get_sample_stride(len(starts), args)]]
    # A prediction holds two tensors with a row for each edge of each day.
    max_bytes = torch.cuda.get_device_properties(args.device).total_memory // 8 if args.device == "cuda" else 1 << 31
    max_days = max(1, max_bytes // (edges.shape[1] * args.heads * hidden * embeddings.element_size()))
    return Workload(model, training_steps, len(starts), build_prediction_steps, max_days)


def build_stocknet_workload(market: Market, args: argparse.Namespace) -> Workload:
    days, labels = Days(*(market[name] for name in ("prices", "rose", "counts", "words", "posts"))), market["labels"]
    lookback = len(days.counts) - len(labels) + 1

    def build_batches(step: Tensor, target: Tensor, stock: Tensor, stride: int = 1) -> list[Batch]:
        sizes = step.unique_consecutive(return_counts=True)[1].tolist()
        parts = zip(target.split(sizes)[::stride], stock.split(sizes)[::stride], strict=True)
        return [make_batch(days, target + lookback, stock, labels[target, stock], lookback) for target, stock in parts]

    model = StockNet(args.model, int(market["vocabulary"]), hidden=args.hidden or 150).to(args.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True, capturable="graphs" in args.mode)
    kl_weight = torch.zeros((), device=args.device)
    compute_loss = compile_if_enabled(model.loss, args)

    def train(batch: Batch) -> Tensor:
        optimizer.zero_grad()
        loss = compute_loss(batch, kl_weight.add_(0.005).clamp(max=1))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 15, foreach=True)
        optimizer.step()
        return loss.detach()

    @partial(compile_if_enabled, args=args)
    def predict(batch: Batch) -> Tensor:
        return model(batch)[0][-1].softmax(1)[:, 1]

    def build_prediction_steps(days: int) -> list[Step]:
        target, stock = market["present"].nonzero(as_tuple=True)
        return [partial(predict, batch) for batch in build_batches(target // days, target, stock)]

    # The batches are drawn at random, so every n-th one is a fair sample of them.
    step, target, stock = market["samples"].T
    step_count = len(step.unique())
    batches = build_batches(step, target, stock, get_sample_stride(step_count, args))
    return Workload(
        model, [partial(train, batch) for batch in batches], step_count, build_prediction_steps, len(labels)
    )


def count_compiled_graphs() -> int:
    return counters["stats"]["unique_graphs"]


def run_steps(steps: list[Step]) -> Tensor:
    """Runs all steps and reads their results back."""
    return torch.cat([step().flatten() for step in steps]).cpu()


def capture_graphs(steps: list[Step]) -> list[Step]:
    """Records each step. They share one memory pool, so they must be replayed in this order.

    Nothing may compile, tune a kernel or create Adam's state during a capture. So every step first runs once, on the
    side stream that then captures it.
    """
    stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        run_steps(steps)
    torch.cuda.current_stream().wait_stream(stream)

    def record(step: Step) -> Step:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=stream):
            result = step()

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay

    return [record(step) for step in steps]


def prepare_steps(steps: list[Step], args: argparse.Namespace) -> list[Step]:
    """The steps in the chosen mode, after a warm-up round in which they may compile."""
    steps = capture_graphs(steps) if "graphs" in args.mode else steps
    run_steps(steps)
    return steps


def time_steps(steps: list[Step], round_count: int) -> tuple[float, Tensor]:
    """The rounds' median seconds, and the last round's results."""
    graph_count, seconds = count_compiled_graphs(), []
    for _ in range(round_count):
        start_time = time.perf_counter()
        results = run_steps(steps)
        seconds.append(time.perf_counter() - start_time)
    if count_compiled_graphs() != graph_count:
        raise RuntimeError("torch.compile was still compiling in the timed rounds")
    if not results.isfinite().all():
        raise RuntimeError("a loss or a prediction is not finite")
    return statistics.median(seconds), results


@contextlib.contextmanager
def require_compilation(phase: str, args: argparse.Namespace) -> Iterator[None]:
    graph_count = count_compiled_graphs()
    yield
    if "compile" in args.mode and count_compiled_graphs() == graph_count:
        raise RuntimeError(f"torch.compile compiled nothing for {phase}")


@contextlib.contextmanager
def use_evaluation_mode(model: nn.Module) -> Iterator[None]:
    model.eval()
    with torch.no_grad():
        yield
    model.train()


def time_training(model: nn.Module, steps: list[Step], args: argparse.Namespace) -> float:
    weights = next(model.parameters()).detach()
    initial_weights = weights.clone()
    seconds, _ = time_steps(steps, args.epochs)
    if torch.equal(weights, initial_weights):
        raise RuntimeError("the timed steps did not train")
    return seconds


def time_prediction(steps: list[Step], eager_steps: list[Step], args: argparse.Namespace) -> float:
    seconds, results = time_steps(steps, args.epochs)
    if args.mode != "eager":
        with torch.compiler.set_stance("force_eager"):
            difference = float((run_steps(eager_steps) - results).abs().max())
        if not difference <= TOLERANCE:
            raise RuntimeError(f"a probability differs from eager PyTorch's by {difference:.2g}")
    return seconds


def pause_until_stdin_closes() -> None:
    """Returns unused GPU memory to the driver first, for the processes that are timed meanwhile."""
    torch.cuda.empty_cache()
    print(READY_MESSAGE, flush=True)
    sys.stdin.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--mode", choices=MODES, default="eager")
    parser.add_argument("--batch-days", type=positive, default=8)
    parser.add_argument("--predict-days", type=positive, nargs="+", default=[8], help="days to a step; each is timed")
    parser.add_argument("--model", choices=["man-sf", "price", *VARIANTS], default="man-sf")
    parser.add_argument("--loss", choices=["cross-entropy", "rank", "correlation"], default="cross-entropy")
    parser.add_argument("--average-steps", type=int, default=0, help="keep a moving average of the weights")
    parser.add_argument("--hidden", type=positive, help="by default 64, or 150 for StockNet")
    parser.add_argument("--heads", type=positive, default=8)
    parser.add_argument("--epochs", type=positive, default=3)
    parser.add_argument("--sample-steps", type=positive, help="time at most this many training steps, and scale up")
    parser.add_argument("--pause", action="store_true", help="between warm-up and timing, wait until stdin is closed")
    args = parser.parse_args()
    if "graphs" in args.mode and args.device != "cuda":
        parser.error(f"--mode {args.mode} needs --device cuda")
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high" if args.device != "cpu" else "highest")
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cudnn.enabled = "no-cudnn" not in args.mode

    market = load_file(args.market, device=args.device)
    market = {name: tensor if tensor.is_floating_point() else tensor.long() for name, tensor in market.items()}
    workload = (build_stocknet_workload if args.model in VARIANTS else build_man_sf_workload)(market, args)
    model, max_days = workload.model, workload.max_prediction_days
    step_days = {days: days if min(days, len(market["labels"])) <= max_days else max_days for days in args.predict_days}

    with require_compilation("training", args):
        training_steps = prepare_steps(workload.training_steps, args)
    with require_compilation("prediction", args), use_evaluation_mode(model):
        eager_steps = {days: workload.build_prediction_steps(days) for days in step_days.values()}
        prediction_steps = {days: prepare_steps(steps, args) for days, steps in eager_steps.items()}
    if args.pause:
        pause_until_stdin_closes()
        # Refill the caching allocator, which was emptied.
        run_steps(training_steps)
        with use_evaluation_mode(model):
            for steps in prediction_steps.values():
                run_steps(steps)

    training_seconds = time_training(model, training_steps, args)
    with use_evaluation_mode(model):
        predictions = {
            requested: {"days": days, "seconds": time_prediction(prediction_steps[days], eager_steps[days], args)}
            for requested, days in step_days.items()
        }

    round_seconds = training_seconds + sum(prediction["seconds"] for prediction in predictions.values())
    result = {
        "posts": int(market["counts"].sum()),
        "epochs": args.epochs,
        "steps": workload.epoch_step_count,
        "timed_steps": len(training_steps),
        "device": torch.cuda.get_device_name() if args.device == "cuda" else f"cpu, {torch.get_num_threads()} threads",
        "torch": torch.__version__,
        "compiled_graphs": count_compiled_graphs(),
        "epoch_seconds": training_seconds * workload.epoch_step_count / len(training_steps),
        "predictions": predictions,
        # The rest of the process's time is start-up, which a further seed would not need again.
        "working_seconds": (1 + args.epochs) * round_seconds,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()

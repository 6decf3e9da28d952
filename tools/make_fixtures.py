"""Writes assets/known-answers/models: small markets, and what the PyTorch models compute on them.

    python tools/make_fixtures.py

Each case is a data folder, `model.safetensors`, and `expected.safetensors` with the logits of the first block,
its gradients, and the losses of ten Adam steps. `plain_mean.*` are the logits with one attention replaced by a
mean, which the tests must tell from the real ones. Nothing here uses mansf: windows, labels, dropout masks and
noise are all worked out again.
"""

import argparse
import copy
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn

from fixture_markets import SCALE, VOCABULARY, Case, Market, batch, block, draw_market, write_market
from mansf_torch import ABLATIONS, VARIANTS, ManSF, SharedRandom, StockNet, ranking_loss, window_keys

STEPS = 10
LEARNING_RATE = 5e-4
SEED = 7
# At PyTorch's initial scale every attention is so flat that a plain mean would pass for it.
SCALED = ("price_", "post_", "day_", "fusion", "messages", "auxiliary", "summary", "decoder_", "classifier")
ATTENTIONS = {
    "price": ["price_attention.weight"],
    "post": ["post_attention.weight"],
    "day": ["day_attention.weight"],
    "gat1": ["gat1.att_target", "gat1.att_source"],
    "gat2": ["gat2.att_target", "gat2.att_source"],
    "relations": ["gat1.relation_bias", "gat2.relation_bias"],
    "fusion": ["fusion.score.weight"],
    "messages": ["messages.score.weight"],
    "auxiliary": ["auxiliary.information.weight"],
}
CASES = [
    Case("paper", embedding=16, hidden=64, heads=8, posts_per_day=1.5),
    Case("one-stock", stocks=1, hidden=6, heads=1, posts_per_day=2, batch_days=5),
    Case("crowd", stocks=67, posts_per_day=0.5),
    Case("dropout", stocks=13, hidden=18, dropout=0.3, lookback=3),
    Case("no-posts", stocks=7, embedding=384, hidden=5, heads=2, posts_per_day=0),
    Case("wide-posts", stocks=3, embedding=512, hidden=8, heads=2, batch_days=2),
    *(Case(name, model=name, dropout=0.3, weight_decay=0.01) for name in ABLATIONS),
    *(Case(name, model=name, dropout=0.3, clip_norm=1.5) for name in VARIANTS),
    Case("frozen-words", model="stocknet", stocks=67, hidden=38, posts_per_day=0.4, lookback=2, frozen_words=True),
    Case("rank", dropout=0.3, lookback=1, loss="rank", features=9, kinds=3, learning_rate_decay=0.3, average_steps=4),
    # A correlation does not depend on the last bias, so without weight decay Adam would move that by rounding alone.
    Case("correlation", model="price", stocks=13, loss="correlation", features=6, average_steps=4, weight_decay=0.01),
    Case("ranked-crowd", model="price-gat", stocks=67, hidden=38, lookback=2, loss="correlation", kinds=16),
    Case("dated-gcn", model="price-gcn", kinds=1),
    Case("stocknet-features", model="stocknet", dropout=0.3, features=5),
    # These two run in the fused kernel. The first has the default model's widths, and rows for several workgroups.
    Case("fused-rank", model="price", stocks=23, hidden=32, lookback=1, loss="rank", features=28, average_steps=4),
    Case("fused-labels", 97, model="price", hidden=38, lookback=1, batch_days=7, weight_decay=0.01, posts_per_day=0),
]


def build(case: Case) -> nn.Module:
    if case.model in VARIANTS:
        widths = (case.word_width, case.word_hidden, case.hidden, case.output_width)
        model = StockNet(case.model, len(VOCABULARY), *widths, case.dropout, case.features or 3)
        if case.frozen_words:
            model.words.requires_grad_(False)
        return model
    shape = (case.embedding, case.hidden, case.heads, case.lookback, case.dropout, case.features or 3, case.kinds)
    return ManSF(*shape, variant=case.model)


def logits(case: Case, market: Market, model: nn.Module) -> Tensor:
    """Of the first block's present windows."""
    first = case.first_targets()[0]
    if isinstance(model.eval(), StockNet):
        return model(batch(case, market, first, training=False))[0][-1]
    present = market.targets(case, first)[0].flatten()
    return model(block(case, market, first), torch.tensor(market.embeddings).float())[present]


def loss(case: Case, market: Market, model: nn.Module, step: int) -> Tensor:
    first, random = case.first_targets()[(step - 1) % case.blocks], SharedRandom(SEED, step)
    model.train()
    if isinstance(model, StockNet):
        model.random = random
        return model.loss(batch(case, market, first, training=True), min(case.annealing * step, 1.0))

    row, layers = torch.arange(case.batch_days * case.stocks), iter(range(2))
    keys = window_keys(first + row // case.stocks, market.ranks()[row % case.stocks])[0]

    def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
        return random.dropout(x, rate, next(layers), keys, case.hidden)

    data = block(case, market, first)
    with mock.patch("torch.nn.functional.dropout", dropout):
        outputs = model(data, torch.tensor(market.embeddings).float())
    if case.loss == "cross-entropy":
        return F.cross_entropy(outputs, data.labels, ignore_index=-1)
    return ranking_loss(case.loss, outputs, market.return_ranks(case, first))


def expectations(case: Case, market: Market, model: nn.Module) -> dict[str, Tensor]:
    expected = {"logits": logits(case, market, model)}
    for name, tensors in ATTENTIONS.items():
        if tensors[0] in model.state_dict():
            flat = copy.deepcopy(model)
            for tensor in tensors:
                nn.init.zeros_(flat.get_parameter(tensor))
            expected[f"plain_mean.{name}"] = logits(case, market, flat)

    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    optimizer = torch.optim.Adam(trained.values(), lr=LEARNING_RATE, weight_decay=case.weight_decay)
    losses, norms, history = [], [], []
    for step in range(1, STEPS + 1):
        losses.append(loss(case, market, model, step))
        # A tensor that the block does not reach gets a zero gradient, so Adam keeps one step count.
        gradients = torch.autograd.grad(losses[-1], list(trained.values()), materialize_grads=True)
        for (name, parameter), gradient in zip(trained.items(), gradients, strict=True):
            expected.setdefault(f"gradient.{name}", gradient)
            parameter.grad = gradient.clone()
        norms.append(float(nn.utils.clip_grad_norm_(trained.values(), case.clip_norm or torch.inf)))
        optimizer.step()
        history.append(nn.utils.parameters_to_vector(trained.values()).detach())
        if step % case.blocks == 0:
            optimizer.param_groups[0]["lr"] *= 1 - case.learning_rate_decay
    if case.average_steps:
        shares = (1 - 1 / case.average_steps) ** torch.arange(STEPS - 1, -1, -1)
        nn.utils.vector_to_parameters(shares @ torch.stack(history) / shares.sum(), trained.values())
        expected["averaged_logits"] = logits(case, market, model)
    if max(norms) <= case.clip_norm:
        raise SystemExit(f"{case.name}: no gradient was clipped: the norms are {norms}")
    expected["losses"] = torch.stack(losses)
    return {name: tensor.detach().contiguous() for name, tensor in expected.items()}


def write_case(case: Case, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    torch.manual_seed(SEED)
    market = draw_market(case, np.random.default_rng(SEED))
    write_market(market, folder)
    (folder / "case.json").write_text(json.dumps(asdict(case) | {"seed": SEED, "learning_rate": LEARNING_RATE}) + "\n")

    model = build(case)
    for name, parameter in model.named_parameters():
        parameter.data *= 4 if name.startswith(SCALED) else 1
        if name.endswith("relation_bias"):
            nn.init.normal_(parameter)
    save_file(model.state_dict() | SCALE, folder / "model.safetensors")
    save_file(expectations(case, market, model), folder / "expected.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "assets/known-answers/models")
    args = parser.parse_args()
    for case in CASES:
        write_case(case, args.out / case.name)


if __name__ == "__main__":
    main()

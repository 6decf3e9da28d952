"""The small, awkward markets of make_fixtures.py: drawing them, writing them, and reading them as tensors."""

import datetime
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mansf_torch import Batch, Block, Days, make_batch, make_block, standard_ranks, standardise, window_keys

SCALE = {"price_mean": torch.tensor([0.001, 0.01, -0.01]), "price_std": torch.tensor([0.02, 0.025, 0.022])}
VOCABULARY = ["<unk>", "$s00", "$s01", "$s03", "buy", "sell", "hold", "up", "down", "call", "put", "long", "short"]


@dataclass
class Case:
    name: str
    stocks: int = 9  # at most 100, so that their tickers are in alphabetical order
    embedding: int = 10
    hidden: int = 10
    heads: int = 3
    posts_per_day: float = 0.6
    dropout: float = 0.0
    lookback: int = 5
    batch_days: int = 3
    blocks: int = 2
    model: str = "man-sf"
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    frozen_words: bool = False
    word_width: int = 6
    word_hidden: int = 9
    output_width: int = 7
    max_words: int = 8
    annealing: float = 0.3
    loss: str = "cross-entropy"
    features: int = 0  # in place of the papers' three
    kinds: int = 0  # of relation; with any, the edges have dates
    learning_rate_decay: float = 0.0
    average_steps: int = 0

    def first_targets(self) -> list[int]:
        return [1 + self.lookback + block * self.batch_days for block in range(self.blocks)]


@dataclass
class Market:
    bars: NDArray[np.float64]  # [days, stocks, (close, high, low)], NaN where missing
    counts: NDArray[np.int64]  # [days, stocks]
    embeddings: NDArray[np.float64]  # [posts, width], by day and then stock
    pairs: list[tuple[int, int]]
    words: list[list[str]] | None  # in place of the embeddings
    features: NDArray[np.float64] | None = None  # [days, stocks, features], NaN where a cell is empty
    relations: list[tuple[int, int, int, int, int]] = field(default_factory=list)  # a pair, a kind, first and last day

    def post_stocks(self) -> list[int]:
        return (np.arange(self.counts.size) % self.counts.shape[1]).repeat(self.counts.flatten()).tolist()

    def ranks(self) -> Tensor:
        """Each stock's place when all are ordered by their first bar, which keys its random numbers."""
        return torch.tensor(np.isnan(self.bars[..., 0]).argmin(0).argsort(kind="stable").argsort())

    def changes(self) -> Tensor:
        change = torch.tensor(self.bars[1:] / self.bars[:-1, :, :1] - 1)
        return torch.cat([torch.full_like(change[:1], torch.nan), change])

    def prices(self) -> Tensor:
        if self.features is not None:
            carried = torch.tensor(self.features)
            for day in range(1, len(carried)):
                carried[day] = carried[day].where(carried[day].isfinite(), carried[day - 1])
            return standardise(carried.where(torch.tensor(self.bars[..., :1]).isfinite(), torch.nan))
        return (self.changes().clamp(-0.2, 0.2).float() - SCALE["price_mean"]) / SCALE["price_std"]

    def targets(self, case: Case, first: int) -> tuple[Tensor, Tensor]:
        """Presence and labels in the block from `first`, each [days, stocks]."""
        change, days = self.changes()[..., 0], range(first, first + case.batch_days)
        present = torch.stack([change[day - case.lookback : day].isfinite().all(0) for day in days])
        return present, torch.where(change > 0.0055, 1, torch.where(change <= -0.005, 0, -1))[days].where(present, -1)

    def return_ranks(self, case: Case, first: int) -> Tensor:
        """[days, stocks]. The bars have no opens, so a return runs from the target's close to the next."""
        returns = self.changes()[first + 1 : first + case.batch_days + 1, :, 0]
        return standard_ranks(returns.where(self.targets(case, first)[0], torch.nan))


def draw_market(case: Case, random: np.random.Generator) -> Market:
    """Stock 0 is a hub with a 30-post day, and the last is isolated. Some never post, list late or miss a bar."""
    days, stocks = 1 + case.lookback + case.batch_days * case.blocks + (case.loss != "cross-entropy"), case.stocks
    close = 50 * np.cumprod(1 + random.normal(0, 0.02, (days, stocks)), axis=0)
    spread = random.uniform(0, 0.02, (2, days, stocks))
    bars = np.stack([close, close * (1 + spread[0]), close * (1 - spread[1])], axis=-1).round(3)
    if stocks > 4:
        bars[:2, 1] = np.nan
        bars[case.lookback + 2, 2] = np.nan

    counts = random.poisson(case.posts_per_day, (days, stocks))
    counts[:, 2::3] = 0
    if case.posts_per_day > 0:
        counts[max(case.lookback - 2, 0) :][:3, 0] = [0, 1, 30]
    embeddings = random.normal(0, case.embedding**-0.5, (counts.sum(), case.embedding)).round(2)
    linked = range(stocks - 1)
    pairs = [(a, b) for a in linked for b in linked if a < b and (a == 0 or random.random() < 2 / stocks)]
    market = Market(bars, counts, embeddings, pairs, None)
    if case.features:
        # Heavy tails, gaps, and a flag that most stocks do not have.
        market.features = random.standard_t(2, (days, stocks, case.features)).round(2)
        market.features[..., 0] = market.features[..., 0] > 1
        market.features[random.random(market.features.shape) < 0.2] = np.nan
    for a, b in pairs * 3 if case.kinds else []:
        first = int(random.integers(days))
        # The last kind is one that the model has no bias for.
        market.relations.append((a, b, int(random.integers(case.kinds + 1)), first, int(random.integers(first, days))))
    if case.model.startswith("stocknet"):
        # Posts with no word, too many, an unknown one, and their symbol anywhere, twice or not at all.
        choices = ([*VOCABULARY[2:], "rare", *[f"$s{stock:02}"] * 2] for stock in market.post_stocks())
        market.words = [random.choice(words, random.integers(case.max_words + 4)).tolist() for words in choices]
    return market


def write_market(market: Market, folder: Path) -> None:
    days, stocks = market.counts.shape
    weekdays = [datetime.date(2024, 1, 8) + datetime.timedelta(day // 5 * 7 + day % 5) for day in range(days)]
    prices, posts = ["date,ticker,close,high,low"], []
    vectors = ({"embedding": vector} for vector in market.embeddings.tolist())
    contents = ({"text": " ".join([*words, "..."]).upper()} for words in market.words or [])
    for day, date in enumerate(weekdays):
        for stock in range(stocks):
            if not np.isnan(market.bars[day, stock, 0]):
                prices.append(f"{date},S{stock:02}," + ",".join(map(str, market.bars[day, stock])))
            for minute in range(market.counts[day, stock]):
                post = {"ticker": f"S{stock:02}", "created_at": f"{date}T15:{minute:02}Z"}
                content = next(vectors) if market.words is None else next(contents)
                posts.append(json.dumps(post | content, separators=(",", ":")))
    relations = ["source,target"] + [f"S{a:02},S{b:02}" for a, b in market.pairs]
    if market.relations:
        relations = ["source,target,relation,start,end"]
        relations += [f"S{a:02},S{b:02},kind{k},{weekdays[s]},{weekdays[e]}" for a, b, k, s, e in market.relations]
    files = {"prices.csv": prices, "posts.jsonl": posts, "relations.csv": relations}
    if market.features is not None:
        # mansf orders a file's features by name.
        names = sorted(f"f{k}" for k in range(market.features.shape[2]))
        files["features.csv"] = ["date,ticker," + ",".join(names)]
        for day, stock in np.ndindex(days, stocks):
            cells = ",".join(map(str, market.features[day, stock])).replace("nan", "")
            files["features.csv"].append(f"{weekdays[day]},S{stock:02},{cells}")
    for name, lines in (files | {"vocabulary.txt": VOCABULARY if market.words else []}).items():
        if len(lines) > 1:
            (folder / name).write_text("\n".join(lines) + "\n")


def block(case: Case, market: Market, first_target: int) -> Block:
    counts, inputs = (
        torch.tensor(market.counts),
        slice(first_target - case.lookback, first_target + case.batch_days - 1),
    )
    first = counts.flatten().cumsum(0).view(counts.shape) - counts
    loops = [(stock, stock) for stock in range(case.stocks)]
    edges = torch.tensor(market.pairs + [(b, a) for a, b in market.pairs] + loops).T
    present, labels = market.targets(case, first_target)
    made = make_block(market.prices()[inputs], first[inputs], counts[inputs], edges, present, labels)
    if market.relations:
        # An edge counts for a target if it holds on the day before.
        kinds = torch.zeros(case.batch_days, case.stocks, case.stocks, case.kinds + 1)
        for a, b, kind, start, end in market.relations:
            days = slice(max(start + 1 - first_target, 0), max(end + 2 - first_target, 0))
            kinds[days, a, b, kind] = kinds[days, b, a, kind] = 1
        of_edges = kinds[made.source // case.stocks, made.source % case.stocks, made.target % case.stocks]
        kept = of_edges.any(1) | (made.source == made.target)
        made.source, made.target, made.kinds = made.source[kept], made.target[kept], of_edges[kept, :-1]
    return made


def batch(case: Case, market: Market, first_target: int, training: bool) -> Batch:
    """A block's labelled windows, or its present ones."""
    words, posts = [], []
    for post, stock in zip(market.words or [], market.post_stocks(), strict=True):
        read, symbol = post[: case.max_words] or ["<unk>"], f"$s{stock:02}"
        words += [VOCABULARY.index(word) if word in VOCABULARY else 0 for word in read]
        posts.append([len(read), read.index(symbol) if symbol in read else -1])
    rose = (market.changes()[..., 0] >= 0).long()
    days = Days(market.prices(), rose, torch.tensor(market.counts), torch.tensor(words), torch.tensor(posts))
    present, labels = market.targets(case, first_target)
    day, stocks = (labels >= 0 if training else present).nonzero(as_tuple=True)
    made = make_batch(days, first_target + day, stocks, labels[day, stocks], case.lookback)
    made.keys = window_keys(first_target + day, market.ranks()[stocks], case.lookback)
    return made

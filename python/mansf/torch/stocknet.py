"""StockNet (Xu and Cohen, ACL 2018) and its variants.

It is the baseline too, so it is tuned: data resident, index tensors built once, packed sequences that run only up to
the stock's symbol, each stock-day's posts encoded once in a batch, and the prior of all steps in one product.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .man_sf import AdditiveAttention, run_packed
from .shared_random import SharedRandom, window_keys

if TYPE_CHECKING:
    import pandas as pd

VARIANTS = ["stocknet", *(f"stocknet-{name}" for name in ("technical", "fundamental", "independent", "discriminative"))]
WORD_DROPOUT, POSTS_DROPOUT, PRICE_DROPOUT, NOISE = range(4)


@dataclass
class Days:
    """A market's input days."""

    prices: Tensor  # [D, S, 3], standardised
    rose: Tensor  # [D, S]
    counts: Tensor  # [D, S] posts, which lie in this order
    words: Tensor  # [N] every post's words, end to end
    posts: Tensor  # [P, 2] each post's length, at least 1, and its symbol's place or -1

    def __post_init__(self) -> None:
        self.first_post = self.counts.flatten().cumsum(0) - self.counts.flatten()
        self.first_word = self.posts[:, 0].cumsum(0) - self.posts[:, 0]


@dataclass
class Reading:
    """The posts' words in one direction, packed step by step, longest first."""

    words: Tensor  # places in Batch.words
    step_sizes: Tensor  # on the CPU
    last: Tensor  # [P] packed position of each post's last state


@dataclass
class Batch:
    prices: Tensor  # [T, B, 3]
    y: Tensor  # [T, B]; the last step's is the target, -1 where there is none
    words: Tensor  # the distinct words
    readings: list[Reading]  # forward and backward, or none if there is no post
    post_day: Tensor  # [P] which distinct stock-day each post belongs to
    days: Tensor  # [T, B] each step's distinct stock-day
    day_count: int
    keys: Tensor  # [T, B] for SharedRandom
    windows: pd.DataFrame | None = None  # from `Run.to_torch`: each sample's dates, ticker and forward return


def make_batch(market: Days, target: Tensor, stock: Tensor, labels: Tensor, lookback: int) -> Batch:
    """A sample reads the `lookback` days before its `target`."""
    day = target + torch.arange(-lookback, 0, device=target.device).unsqueeze(1)
    cells, days = (day * market.counts.shape[1] + stock).unique(return_inverse=True)
    counts = market.counts.flatten()[cells]
    post_day = torch.repeat_interleave(counts)
    post = (market.first_post[cells] - counts.cumsum(0) + counts)[post_day]
    post += torch.arange(len(post), device=post.device)

    (length, symbol), first = market.posts[post].T, market.first_word[post]
    forward = (first, 1, torch.where(symbol < 0, length, symbol + 1))
    backward = (first + length - 1, -1, length - symbol.clamp(min=0))
    readings = [pack(market.words, *side) for side in (forward, backward) if len(post)]
    words = torch.cat([post[:0], *(reading.words for reading in readings)]).unique()
    for reading in readings:
        reading.words = torch.searchsorted(words, reading.words)

    y = torch.cat([market.rose[day[1:], stock], labels.unsqueeze(0)])
    keys = window_keys(target.cpu(), stock.cpu(), lookback)
    return Batch(market.prices[day, stock], y, words, readings, post_day, days, len(cells), keys)


def pack(words: Tensor, start: Tensor, direction: int, length: Tensor) -> Reading:
    order = length.argsort(descending=True, stable=True)
    running = torch.arange(int(length.max()), device=words.device).unsqueeze(1) < length[order]
    (step, rank), sizes = running.nonzero(as_tuple=True), running.sum(1)
    last = (sizes.cumsum(0) - sizes)[length - 1] + order.argsort()
    return Reading(words[start[order][rank] + direction * step], sizes.cpu(), last)


class Gaussian(nn.Module):
    """One tanh layer, then a mean and a log-variance."""

    def __init__(self, inputs: int, width: int, sampled: bool) -> None:
        super().__init__()
        self.hidden, self.mean = nn.Linear(inputs, width), nn.Linear(width, width)
        if sampled:
            self.log_variance = nn.Linear(width, width)

    def expected(self, *inputs: Tensor) -> Tensor:
        return self.mean(self.hidden(torch.cat(inputs, -1)).tanh())

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(torch.cat(inputs, -1)).tanh()
        return self.mean(hidden), self.log_variance(hidden)


class Auxiliary(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.vote, self.information = nn.Linear(width, 2), nn.Linear(width, 1, bias=False)
        self.information_key = nn.Linear(width, width, bias=False)
        self.dependency_key = nn.Linear(width, width, bias=False)

    def forward(self, g: Tensor) -> tuple[Tensor, Tensor]:
        """The earlier steps' logits and their weights v."""
        information = self.information(self.information_key(g[:-1]).tanh()).squeeze(-1)
        dependency = (g[-1] * self.dependency_key(g[:-1]).tanh()).sum(-1)
        return self.vote(g[:-1]), (information * dependency).softmax(0)


class StockNet(nn.Module):
    def __init__(
        self,
        name: str,
        vocabulary: int,
        word_width: int = 50,
        word_hidden: int = 100,
        hidden: int = 150,
        output_width: int = 50,
        dropout: float = 0.3,
        features: int = 3,
    ) -> None:
        super().__init__()
        self.posts, self.prices = name != "stocknet-technical", name != "stocknet-fundamental"
        self.variational = name != "stocknet-discriminative"
        self.alpha, self.dropout = 0.0 if name == "stocknet-independent" else 0.5, dropout
        self.random: SharedRandom | None = None  # PyTorch's own numbers unless set
        if self.posts:
            self.words, self.messages = nn.Embedding(vocabulary, word_width), AdditiveAttention(word_hidden)
            self.forward_gru, self.backward_gru = nn.GRU(word_width, word_hidden), nn.GRU(word_width, word_hidden)
        x = word_hidden * self.posts + features * self.prices
        self.decoder_gru = nn.GRU(x, hidden)
        self.prior = Gaussian(hidden + x + hidden, hidden, self.variational)
        if self.variational:
            self.posterior = Gaussian(2 + hidden + x + hidden, hidden, True)
        self.summary, self.auxiliary = nn.Linear(2 * hidden, output_width), Auxiliary(output_width)
        self.classifier = nn.Linear(output_width + 2, 2)

    def drop(self, x: Tensor, layer: int, keys: Tensor) -> Tensor:
        if self.training and self.random:
            return self.random.dropout(x, self.dropout, layer, keys)
        return F.dropout(x, self.dropout, self.training)

    def encode_posts(self, batch: Batch) -> Tensor:
        """c [T, B, word_hidden]."""
        if not batch.readings:
            return batch.prices.new_zeros(*batch.days.shape, self.forward_gru.hidden_size)
        words = self.drop(self.words(batch.words), WORD_DROPOUT, batch.words)
        forward, backward = (
            run_packed(gru, words.index_select(0, side.words), side.step_sizes).index_select(0, side.last)
            for gru, side in zip([self.forward_gru, self.backward_gru], batch.readings)
        )
        return F.embedding(batch.days, self.messages((forward + backward) / 2, batch.post_day, batch.day_count))

    def decode(self, batch: Batch, xh: Tensor) -> tuple[Tensor, Tensor]:
        """z [T, B, hidden], and the KL divergence [T, B]."""
        # The width is not read from the GRU, because torch.compile would end its graph there.
        z, moments = [xh.new_zeros(xh.shape[1], self.prior.mean.out_features)], []
        y = torch.stack([batch.y == 0, batch.y == 1], -1).float()
        for step, known in enumerate(xh.unbind()):
            if not self.variational or (not self.training and step == len(xh) - 1):
                z.append(self.prior.expected(z[-1], known))
            elif not self.training:
                z.append(self.posterior.expected(y[step], z[-1], known))
            else:
                mean, log_variance = self.posterior(y[step], z[-1], known)
                noise = self.random.normal(mean, NOISE, batch.keys[step]) if self.random else torch.randn_like(mean)
                z.append(mean + (log_variance / 2).exp() * noise)
                moments.append((mean, log_variance))
        zs = torch.stack(z)
        if not moments:
            return zs[1:], xh.new_zeros(batch.y.shape)
        (mean_q, log_q), (mean_p, log_p) = map(torch.stack, zip(*moments)), self.prior(zs[:-1], xh)
        return zs[1:], (log_p - log_q + (log_q.exp() + (mean_q - mean_p) ** 2) / log_p.exp() - 1).sum(-1) / 2

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Every step's logits [T, B, 2], weight in the loss [T, B] and KL divergence [T, B]."""
        parts = [self.drop(self.encode_posts(batch), POSTS_DROPOUT, batch.keys)] if self.posts else []
        parts += [self.drop(batch.prices, PRICE_DROPOUT, batch.keys)] if self.prices else []
        x = torch.cat(parts, -1)
        h = self.decoder_gru(x)[0]
        z, divergence = self.decode(batch, torch.cat([x, h], -1))
        g = self.summary(torch.cat([h, z], -1)).tanh()
        votes, v = self.auxiliary(g)
        last = self.classifier(torch.cat([g[-1], (v.unsqueeze(-1) * votes.softmax(-1)).sum(0)], -1))
        return torch.cat([votes, last.unsqueeze(0)]), F.pad(self.alpha * v, (0, 0, 0, 1), value=1.0), divergence

    def loss(self, batch: Batch, kl_weight: float | Tensor) -> Tensor:
        """Every sample must have a label."""
        logits, weight, divergence = self(batch)
        cross_entropy = F.cross_entropy(logits.flatten(0, 1), batch.y.flatten(), reduction="none").view_as(weight)
        return (weight * (cross_entropy + kl_weight * divergence)).sum(0).mean()

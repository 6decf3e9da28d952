"""MAN-SF (Sawhney et al., EMNLP 2020) and its ablations.

It is the baseline too, so it is tuned as a careful PyTorch user would tune it: index tensors built once, no padding,
each stock-day's posts encoded once for a block of target days, and sparse edges.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

if TYPE_CHECKING:
    import pandas as pd

# Each name's input to the graph, and its graph layers.
ABLATIONS = {
    "price": ("price", None),
    "text": ("text", None),
    "price-gcn": ("price", "gcn"),
    "text-gcn": ("text", "gcn"),
    "price-gat": ("price", "gat"),
    "concat": ("concat", "gat"),
    "attention": ("attention", "gat"),
    "price-text": ("bilinear", None),
}


@dataclass
class Block:
    """B consecutive target days for all S stocks, and the B + T - 1 input days before them."""

    prices: Tensor  # [B + T - 1, S, F], standardised: the papers' three returns, or any features
    post_rows: Tensor  # [P] rows of the embedding table, packed step by step, longest day first
    step_sizes: Tensor  # on the CPU: how many stock-days have a 1st, 2nd, ... post
    post_day: Tensor  # [P] which non-empty stock-day each packed post belongs to
    last_post: Tensor  # [D] packed position of each non-empty stock-day's last post
    day_slot: Tensor  # [D] each non-empty stock-day's position in [(B + T - 1) * S]
    source: Tensor  # [E] edges over [B * S] nodes, self-loops included
    target: Tensor  # [E]
    labels: Tensor  # [B * S], -1 where there is none
    kinds: Tensor | None = None  # [E, K]: 1 for each kind of relation that an edge has
    embeddings: Tensor | None = None  # the table of post vectors, unless the model is given it
    windows: pd.DataFrame | None = None  # from `Run.to_torch`: each node's dates, ticker and forward return


def segment_softmax(score: Tensor, segment: Tensor, count: int) -> Tensor:
    shape = (count, *score.shape[1:])
    index = segment.view(-1, *[1] * (score.dim() - 1)).expand_as(score)
    top = score.new_zeros(shape).scatter_reduce(0, index, score.detach(), "amax", include_self=False)
    weight = (score - top.index_select(0, segment)).exp()
    return weight / score.new_zeros(shape).index_add(0, segment, weight).index_select(0, segment)


class Attention(nn.Linear):
    """Pools states h_1..h_n with weights softmax_i(h_i . W h_n)."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, bias=False)

    def pool(self, states: Tensor) -> Tensor:
        """`states` is [T, N, H]."""
        weight = (states * self(states[-1])).sum(-1).softmax(0)
        return (weight.unsqueeze(-1) * states).sum(0)

    def pool_ragged(self, states: Tensor, segment: Tensor, last: Tensor) -> Tensor:
        query = self(states.index_select(0, last))
        score = (states * query.index_select(0, segment)).sum(-1)
        weight = segment_softmax(score, segment, len(last))
        return torch.zeros_like(query).index_add(0, segment, weight.unsqueeze(-1) * states)


class GraphAttention(nn.Module):
    """One multi-head GAT layer; returns [nodes, heads, width]. It learns a bias for each of `kinds` of relation."""

    def __init__(self, inputs: int, heads: int, width: int, kinds: int = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads * width, inputs)))
        self.att_target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.att_source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.relation_bias = nn.Parameter(torch.zeros(heads, kinds)) if kinds else None

    def forward(self, x: Tensor, source: Tensor, target: Tensor, kinds: Tensor | None = None) -> Tensor:
        z = F.linear(x, self.weight).view(len(x), *self.att_source.shape)
        score = (z * self.att_target).sum(-1).index_select(0, target)
        score = score + (z * self.att_source).sum(-1).index_select(0, source)
        if self.relation_bias is not None and kinds is not None:
            score = score + F.linear(kinds, self.relation_bias)
        alpha = segment_softmax(F.leaky_relu(score, 0.2), target, len(x))
        return torch.zeros_like(z).index_add(0, target, alpha.unsqueeze(-1) * z.index_select(0, source))


class AdditiveAttention(nn.Module):
    """Pools each segment's rows m_k with weights softmax_k(w . tanh(W m_k)). An empty segment gives zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key, self.score = nn.Linear(width, width, bias=False), nn.Linear(width, 1, bias=False)

    def forward(self, m: Tensor, segment: Tensor, count: int) -> Tensor:
        weight = segment_softmax(self.score(self.key(m).tanh()), segment, count)
        return m.new_zeros(count, m.shape[1]).index_add(0, segment, weight * m)


class GraphConvolution(nn.Linear):
    """D^-1/2 A D^-1/2 x W."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def convolve(self, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        z, degree = self(x), target.bincount().unsqueeze(1)
        return torch.zeros_like(z).index_add(0, target, z[source] / (degree[source] * degree[target]).sqrt())


@torch.compiler.disable  # type: ignore[untyped-decorator]
def run_packed(gru: nn.GRU, x: Tensor, step_sizes: Tensor) -> Tensor:
    """On a CPU, nn.GRU's packed backward pass is slower than this loop.

    torch.compile never enters an nn.GRU. It is kept out of the loop too, which it would compile again for every block.
    """
    if x.is_cuda:
        return gru(PackedSequence(x, step_sizes))[0].data
    weight_ih, weight_hh, bias_ih, bias_hh = gru.parameters()
    sizes = step_sizes.tolist()
    state, states = x.new_zeros(sizes[0], gru.hidden_size), []
    for from_input in F.linear(x, weight_ih, bias_ih).split(sizes):
        state = state[: len(from_input)]
        xr, xz, xn = from_input.chunk(3, 1)
        hr, hz, hn = F.linear(state, weight_hh, bias_hh).chunk(3, 1)
        state = torch.lerp(torch.tanh(xn + torch.sigmoid(xr + hr) * hn), state, torch.sigmoid(xz + hz))
        states.append(state)
    return torch.cat(states)


class ManSF(nn.Module):
    """The whole model, or with `variant` one of `ABLATIONS`."""

    def __init__(
        self,
        embedding: int,
        hidden: int = 64,
        heads: int = 8,
        lookback: int = 5,
        dropout: float = 0.0,
        features: int = 3,
        kinds: int = 0,
        variant: str = "man-sf",
    ) -> None:
        super().__init__()
        self.input, self.graph = ("bilinear", "gat") if variant == "man-sf" else ABLATIONS[variant]
        self.lookback, self.dropout = lookback, dropout
        if self.input != "text":
            self.price_gru, self.price_attention = nn.GRU(features, hidden), Attention(hidden)
        if self.input != "price":
            self.post_gru, self.post_attention = nn.GRU(embedding, hidden), Attention(hidden)
            self.day_gru, self.day_attention = nn.GRU(hidden, hidden), Attention(hidden)
        self.fusion: nn.Module
        if self.input in ("concat", "attention"):
            self.fusion = nn.Linear(2 * hidden, hidden) if self.input == "concat" else AdditiveAttention(hidden)
        if self.input == "bilinear":
            self.fusion = nn.Bilinear(hidden, hidden, hidden)
        if self.graph == "gat":
            self.gat1 = GraphAttention(hidden, heads, hidden, kinds)
            self.gat2 = GraphAttention(heads * hidden, heads, 2, kinds)
        if self.graph == "gcn":
            self.gcn1, self.gcn2 = GraphConvolution(hidden, hidden), GraphConvolution(hidden, 2)
        self.skip = nn.Linear(hidden, 2)

    def windows(self, daily: Tensor) -> Tensor:
        """[B + T - 1, S, F] -> [T, B * S, F]."""
        count = len(daily) - self.lookback + 1
        return torch.stack([daily[t : t + count].flatten(0, 1) for t in range(self.lookback)])

    def encode_prices(self, block: Block) -> Tensor:
        """q [B * S, H]."""
        return self.price_attention.pool(self.price_gru(self.windows(block.prices))[0])

    def encode_posts(self, block: Block, embeddings: Tensor | None) -> Tensor:
        """c [B * S, H]."""
        days, stocks, _ = block.prices.shape
        daily = block.prices.new_zeros(days * stocks, self.skip.in_features)  # a day without posts stays zero
        if len(block.post_rows):
            if embeddings is None:
                raise ValueError("the block has posts, and so needs their `embeddings`")
            states = run_packed(self.post_gru, embeddings.index_select(0, block.post_rows), block.step_sizes)
            pooled = self.post_attention.pool_ragged(states, block.post_day, block.last_post)
            daily = daily.index_copy(0, block.day_slot, pooled)
        return self.day_attention.pool(self.day_gru(self.windows(daily.view(days, stocks, -1)))[0])

    def fuse(self, block: Block, embeddings: Tensor | None) -> Tensor:
        """x [B * S, H]."""
        if self.input == "price":
            return self.encode_prices(block)
        if self.input == "text":
            return self.encode_posts(block, embeddings)
        q, c = self.encode_prices(block), self.encode_posts(block, embeddings)
        if isinstance(self.fusion, nn.Bilinear):
            pairs = (q.unsqueeze(2) * c.unsqueeze(1)).flatten(1)  # one GEMM; nn.Bilinear's own is slower
            return F.relu(F.linear(pairs, self.fusion.weight.flatten(1), self.fusion.bias))
        if self.input == "concat":
            return F.relu(self.fusion(torch.cat([q, c], 1)))
        return self.fusion(torch.cat([q, c]), torch.arange(len(q), device=q.device).repeat(2), len(q))

    def forward(self, block: Block, embeddings: Tensor | None = None) -> Tensor:
        """Logits [B * S, 2] for (down, up)."""
        x, edges = (
            self.fuse(block, block.embeddings if embeddings is None else embeddings),
            (block.source, block.target),
        )
        if self.graph is None:
            return self.skip(x)
        z = F.dropout(x, self.dropout, self.training)
        z = F.elu(
            self.gat1(z, *edges, block.kinds).flatten(1) if self.graph == "gat" else self.gcn1.convolve(z, *edges)
        )
        z = F.dropout(z, self.dropout, self.training)
        votes = self.gat2(z, *edges, block.kinds).mean(1) if self.graph == "gat" else self.gcn2.convolve(z, *edges)
        return votes + self.skip(x)


def make_block(
    prices: Tensor, first_post: Tensor, post_count: Tensor, edges: Tensor, present: Tensor, labels: Tensor
) -> Block:
    """`first_post` and `post_count` are [B + T - 1, S]; `present` and `labels` [B, S]; `edges` [2, E], with loops."""
    count, slot = post_count.flatten().sort(descending=True, stable=True)
    count, slot = count[count > 0], slot[count > 0]
    has_post = torch.arange(int(post_count.max()), device=count.device).unsqueeze(1) < count
    step, day = has_post.nonzero(as_tuple=True)
    sizes = has_post.sum(1)
    last = (sizes.cumsum(0) - sizes)[count - 1] + torch.arange(len(count), device=count.device)
    target_day, edge = (present[:, edges[0]] & present[:, edges[1]] | (edges[0] == edges[1])).nonzero(as_tuple=True)
    source, target = edges[:, edge] + target_day * present.shape[1]
    rows = first_post.flatten()[slot][day] + step
    return Block(
        prices.nan_to_num(), rows, sizes.cpu(), day, last, slot, source, target, labels.where(present, -1).flatten()
    )

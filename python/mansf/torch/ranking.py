"""The losses that rank, and the standardising of features, in PyTorch."""

import torch
from torch import Tensor

EPSILON = 1e-8


def standard_ranks(returns: Tensor) -> Tensor:
    """Each row's ranks, with mean 0 and variance 1. Ties share their mean rank, and NaN stays NaN."""
    ordered = returns.nan_to_num(torch.inf).sort(-1).values
    ranks = (torch.searchsorted(ordered, returns) + torch.searchsorted(ordered, returns, right=True)).to(returns)
    centred = ranks.where(returns.isfinite(), torch.nan)
    centred = centred - centred.nanmean(-1, keepdim=True)
    return (centred / centred.square().nanmean(-1, keepdim=True).sqrt().clamp(min=EPSILON)).float()


def ranking_loss(kind: str, logits: Tensor, ranks: Tensor) -> Tensor:
    """`logits` are [B * S, 2] and `ranks` [B, S]. Each stock-day that has a rank weighs the same."""
    known, y = ranks.isfinite(), ranks.nan_to_num()
    scores = (logits[:, 1] - logits[:, 0]).view_as(y)
    if kind == "rank":
        return ((scores - y).square() * known).sum() / known.sum()
    count = known.sum(1, keepdim=True).clamp(min=1)
    centred = (scores - (scores * known).sum(1, keepdim=True) / count) * known
    z = centred / (centred.square().sum(1, keepdim=True) / count + EPSILON).sqrt()
    return 1 - (z * y).sum() / known.sum()


def standardise(features: Tensor) -> Tensor:
    """[days, stocks, features], by each day's median and median absolute deviation. What is missing becomes 0."""
    centred = features - features.nanquantile(0.5, 1, keepdim=True)
    spread = 1.4826 * centred.abs().nanquantile(0.5, 1, keepdim=True)
    spread = spread.where(spread > 0, centred.square().nanmean(1, keepdim=True).sqrt())
    return (centred / spread).clamp(-4, 4).nan_to_num().float()

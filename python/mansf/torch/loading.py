"""A run's weights and windows, from the core's tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .man_sf import Block, ManSF, make_block
from .stocknet import VARIANTS, Batch, Days, StockNet, make_batch

Raw = Mapping[str, tuple[str, list[int], bytes]]


def _tensors(raw: Raw) -> dict[str, Tensor]:
    arrays = {name: np.frombuffer(values, kind).reshape(shape) for name, (kind, shape, values) in raw.items()}
    return {
        name: torch.tensor(array.astype(np.int64) if array.dtype.kind == "i" else array)
        for name, array in arrays.items()
    }


def load(
    config: Mapping[str, Any], windows: pd.DataFrame, raw_inputs: Raw, raw_weights: Raw
) -> tuple[ManSF, Block] | tuple[StockNet, Batch]:
    """Each window is a stock of its own, on a single target day. So the edges never join two days."""
    inputs, weights, settings = _tensors(raw_inputs), _tensors(raw_weights), config["model"]
    lookback, count, features = inputs["prices"].shape
    windows = windows.assign(forward_return=inputs["returns"][0].numpy())
    if settings["name"] in VARIANTS:
        own = settings["stocknet"]
        widths = (own["word_width"], own["word_hidden"], settings["hidden"], own["output_width"])
        stocknet = StockNet(settings["name"], int(inputs["vocabulary"]), *widths, settings["dropout"], features)
        stocknet.alpha = stocknet.alpha and own["alpha"]
        stocknet.load_state_dict(weights)
        days = Days(*(inputs[name] for name in ("prices", "rose", "counts", "words", "posts")))
        batch = make_batch(days, torch.full((count,), lookback), torch.arange(count), inputs["labels"][0], lookback)
        batch.windows = windows
        return stocknet.eval(), batch

    kinds = weights["gat1.relation_bias"].shape[1] if "gat1.relation_bias" in weights else 0
    shape = (settings["hidden"], settings["heads"], lookback, settings["dropout"], features, kinds)
    model = ManSF(inputs["embeddings"].shape[1], *shape, variant=settings["name"])
    model.load_state_dict(weights)
    counts = inputs["counts"]
    first = counts.flatten().cumsum(0).view_as(counts) - counts
    block = make_block(inputs["prices"], first, counts, inputs["edges"].T, inputs["present"].bool(), inputs["labels"])
    block.kinds = (inputs["kinds"].unsqueeze(1) >> torch.arange(kinds) & 1).float() if kinds else None
    block.embeddings, block.windows = inputs["embeddings"], windows
    return model.eval(), block

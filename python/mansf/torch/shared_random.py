"""The random numbers of shaders/common/random.wgsl, so that PyTorch can drop the same units and draw the same noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Words = NDArray[np.uint32]


def scramble(value: Words) -> Words:
    value = (value ^ (value >> 16)) * np.uint32(0x7FEB352D)
    value = (value ^ (value >> 15)) * np.uint32(0x846CA68B)
    return (value ^ (value >> 16)).astype(np.uint32)


def window_keys(target: Tensor, rank: Tensor, steps: int = 1) -> Tensor:
    """[steps, windows], by target and the stock's rank of listing. The key of a window is that of its first step."""
    return (target << 16 | rank) ^ (torch.arange(steps).unsqueeze(1) * 0x9E3779B9 & 0xFFFFFFFF)


@dataclass
class SharedRandom:
    seed: int
    step: int  # from 1

    def draws(self, layer: int, keys: Tensor, units: NDArray[np.int64]) -> NDArray[np.int64]:
        """Sixteen bits for each key and unit."""
        stream = scramble(scramble(np.array([self.seed], np.uint32)) + np.uint32(self.step)) + np.uint32(layer)
        stream = scramble(scramble(stream) ^ keys.numpy().astype(np.uint32)[..., None])
        return scramble(stream + (units // 2).astype(np.uint32)).astype(np.int64) >> (units % 2 * 16) & 0xFFFF

    def dropout(self, x: Tensor, rate: float, layer: int, keys: Tensor, head: int | None = None) -> Tensor:
        """A row of `x` is one vector, or several of `head` floats, each padded to whole quads on the adapter."""
        unit, head = np.arange(x.shape[-1]), head or x.shape[-1]
        padded = unit // head * (-(-head // 4) * 4) + unit % head
        return x * torch.tensor(self.draws(layer, keys, padded) >= int(rate * 65536)) / (1 - rate)

    def normal(self, like: Tensor, layer: int, keys: Tensor) -> Tensor:
        unit = np.arange(like.shape[-1])
        radius, turn = ((self.draws(layer, keys, unit // 2 * 2 + half) + 0.5) / 65536 for half in range(2))
        angle = 2 * np.pi * (turn - 0.5)
        return torch.tensor(np.sqrt(-2 * np.log(radius)) * np.where(unit % 2, np.sin(angle), np.cos(angle))).float()

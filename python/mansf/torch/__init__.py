"""The models in PyTorch, with the tensor names of a run's weights. `Run.to_torch` loads one.

They are the definitions that the shaders are tested against, and the baselines that they are timed against.
"""

from .man_sf import ABLATIONS, Block, ManSF, make_block
from .ranking import ranking_loss, standard_ranks, standardise
from .stocknet import VARIANTS, Batch, Days, StockNet, make_batch

__all__ = [
    "ABLATIONS",
    "VARIANTS",
    "Batch",
    "Block",
    "Days",
    "ManSF",
    "StockNet",
    "make_batch",
    "make_block",
    "ranking_loss",
    "standard_ranks",
    "standardise",
]

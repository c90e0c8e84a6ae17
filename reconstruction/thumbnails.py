"""The widest features of an image are judged on a small copy of it."""

import math

from torch import Tensor


def block_means(image: Tensor, block: tuple[int, int]) -> Tensor:
    """A thumbnail; rows and columns that do not fill a block are left out."""
    rows = image.unfold(0, block[0], block[0]).sum(-1)
    return rows.unfold(1, block[1], block[1]).sum(-1) / math.prod(block)


def weighted_median(values: Tensor, weights: Tensor) -> Tensor:
    ordered, order = values.sort()
    share = weights[order].cumsum(0)
    return ordered[(share < share[-1] / 2).sum()]

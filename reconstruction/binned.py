"""Sums by bin that come out the same on every run."""

import torch
from torch import Tensor


def binned_sums(bins: Tensor, values: Tensor, count: int) -> Tensor:
    """The sum of `values` in each of `count` bins."""
    bins, values = bins.flatten(), values.flatten()
    if values.is_cuda:
        # There `bincount` adds in whatever order its threads arrive, and a fit amplifies that.
        return values.new_zeros(count).index_put_((bins,), values, accumulate=True)
    return torch.bincount(bins, values, minlength=count)

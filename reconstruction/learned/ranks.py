"""Training over several processes, as `torchrun` starts them. Without it, one rank is alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from ...optics import choose_device


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the first rank writes files."""
        return self.rank == 0

    def agree(self, *values: float) -> list[float]:
        """The first rank's values, since clocks and rounding differ from rank to rank."""
        if self.count == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return shared.tolist()


@contextmanager
def join_ranks(device_name: str | None) -> Iterator[Ranks]:
    device = choose_device(device_name)
    several = int(os.environ.get("WORLD_SIZE", "1")) > 1 and "MASTER_ADDR" in os.environ
    if device.type == "cuda":
        if several and device.index is None:
            device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
        torch.cuda.set_device(device.index or 0)
    if not several:
        yield Ranks(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def mean_over_ranks(gradients: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    if not distributed.is_initialized():
        return gradients
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    distributed.all_reduce(flat.div_(distributed.get_world_size()))
    parts = flat.split([gradient.numel() for gradient in gradients])
    return tuple(part.view(like.shape) for part, like in zip(parts, gradients, strict=True))

"""Where torch works."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .errors import InputError, PhasescopeError

CPU = torch.device("cpu")


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or by default the GPU if there is one that works."""
    if name is None:
        gpu = torch.device("cuda")
        return gpu if torch.cuda.is_available() and not _fault_of(gpu) else CPU
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"{name!r} is not a compute device. Use cpu, cuda or cuda:1.") from None
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise InputError(f"torch sees no GPU {name!r} on this computer. Use cpu.")
        if fault := _fault_of(device):
            raise InputError(f"torch cannot work on the GPU {name!r} ({fault}). Use cpu.")
    return device


def _fault_of(gpu: torch.device) -> str | None:
    """torch also lists a card that is too old for its build, full, or held by another program."""
    try:
        torch.ones(1, device=gpu)
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def uploaded(tensor: torch.Tensor, device: torch.device | str | None) -> torch.Tensor:
    """`tensor` on `device`. Through page-locked memory, the copy is quicker and nothing waits."""
    if device is not None and torch.device(device).type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def full_gpu_in_words() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise PhasescopeError(
            "The GPU has too little free memory for this. Close other programs that use it, or "
            "choose the device cpu."
        ) from None

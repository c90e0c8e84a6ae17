"""Where torch works."""

import torch

from .errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or by default the GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"{name!r} is not a compute device. Use cpu, cuda or cuda:1.") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch sees no GPU {name!r} on this computer. Use cpu.")
    return device

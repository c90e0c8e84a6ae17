"""Muon for the convolutions (K. Jordan et al. 2024) and Adam for the rest.

Muon gives every direction of a layer's momentum the same step, and reaches Adam's error in far
fewer steps. torch's own takes only matrices and works in bfloat16, which most CPUs lack.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch

_MUON_RATE = 0.02
_ADAM_RATE = 0.003
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.02
_NARROWEST = 8
_WARM_UP = 0.02
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def learning_rate(fraction: float) -> float:
    """The share of the full rate when this fraction of the budget is spent."""
    return max(0.0, min(0.05 + fraction / _WARM_UP, 1.0, (1 - fraction) / 0.8))


def orthogonalise(matrices: torch.Tensor) -> torch.Tensor:
    """Brings the singular values near 1. It iterates on the small Gram matrix, to save work."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalise(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-12)
    gram = matrices @ matrices.mT
    identity = torch.eye(gram.shape[-1], device=gram.device)

    def polynomial(gram: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(gram, gram, gram, beta=b, alpha=c).add_(identity, alpha=a)

    whitening = factor = polynomial(gram)
    for _ in range(4):
        gram = factor @ gram @ factor
        factor = polynomial(gram)
        whitening = factor @ whitening
    return whitening @ matrices


class Optimiser:
    """Its whole state lies in tensors on the device, so a step can be replayed as a CUDA graph."""

    def __init__(self, parameters: Iterable[torch.nn.Parameter]) -> None:
        self.parameters = list(parameters)
        device = self.parameters[0].device
        by_shape, self._others = defaultdict(list), []
        for weight in self.parameters:
            is_layer = weight.ndim == 4 and min(weight.shape[:2]) >= _NARROWEST
            (by_shape[weight.shape] if is_layer else self._others).append(weight)
        self._layers = list(by_shape.values())
        size = sum(weight.numel() for weight in self._others)
        self.rate = torch.zeros((), device=device)
        self.state = {
            "steps": torch.zeros((), device=device),
            "mean": torch.zeros(size, device=device),
            "square": torch.zeros(size, device=device),
        }
        for group, layers in enumerate(self._layers):
            self.state[f"momentum{group}"] = torch.zeros_like(_as_matrices(layers))

    @torch.no_grad()
    def step(self, gradients: Iterable[torch.Tensor]) -> None:
        """`gradients` are in the order of `parameters`."""
        gradient_of = dict(zip(self.parameters, gradients, strict=True))
        for group, layers in enumerate(self._layers):
            gradient = _as_matrices([gradient_of[layer] for layer in layers])
            self._muon(layers, gradient, self.state[f"momentum{group}"])
        self._adam(torch.cat([gradient_of[weight].flatten() for weight in self._others]))

    def _muon(
        self, layers: list[torch.Tensor], gradient: torch.Tensor, momentum: torch.Tensor
    ) -> None:
        momentum.lerp_(gradient, 1 - _MOMENTUM)
        rows, columns = gradient.shape[1:]
        update = orthogonalise(gradient.lerp_(momentum, _MOMENTUM)) * max(1, rows / columns) ** 0.5
        update.add_(_as_matrices(layers), alpha=_WEIGHT_DECAY).mul_(self.rate * _MUON_RATE)
        for layer, change in zip(layers, update, strict=True):
            last = layer.permute(0, 2, 3, 1)
            last.sub_(change.reshape(last.shape))

    def _adam(self, gradient: torch.Tensor) -> None:
        steps = self.state["steps"].add_(1)
        mean = self.state["mean"].lerp_(gradient, 0.1) / (1 - 0.9**steps)
        square = self.state["square"].lerp_(gradient.square(), 0.01) / (1 - 0.99**steps)
        update = mean / (square.sqrt() + 1e-10) * (self.rate * _ADAM_RATE)
        changes = update.split([weight.numel() for weight in self._others])
        for weight, change in zip(self._others, changes, strict=True):
            weight.sub_(change.view(weight.shape))


def _as_matrices(kernels: list[torch.Tensor]) -> torch.Tensor:
    return torch.stack([kernel.detach().permute(0, 2, 3, 1).flatten(1) for kernel in kernels])

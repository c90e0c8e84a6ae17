"""What the trainer and a model need from a network of any method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch

from .light import Light

# (light, modulus, true phase) to each image's loss, and the estimate that was judged
Objective = Callable[[Light, torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


@dataclass(frozen=True)
class Lesson:
    """One step of a method's training: `learner` is fitted for `share` of the budget."""

    name: str
    share: float
    learner: torch.nn.Module
    objective: Objective


class Network(torch.nn.Module, ABC):
    """Moduli are (batch, grid y, grid x), and phases (batch, y, x) in radians."""

    label: ClassVar[str]  # its row in a table of scores

    @abstractmethod
    def lessons(self) -> list[Lesson]: ...

    @abstractmethod
    def forward(self, light: Light, modulus: torch.Tensor) -> torch.Tensor: ...

    def parts(self, light: Light, modulus: torch.Tensor) -> dict[str, torch.Tensor]:
        """The partial results that the method's table lists, by name."""
        return {}

    def fit_radians(self, light: Light, modulus: torch.Tensor, truth: torch.Tensor) -> None:
        """After training, on validation pairs, for a network whose loss leaves the scale free."""

"""One step of training: loss, gradients, their mean over the ranks, and the update."""

import torch
from torch import distributed

from .light import Light
from .network import Lesson
from .optimiser import Optimiser
from .ranks import mean_over_ranks
from .replay import Replay


class Stepper:
    def __init__(self, lesson: Lesson, light: Light) -> None:
        self._objective, self._light = lesson.objective, light
        self.optimiser = Optimiser(lesson.learner.parameters())
        self._replay = Replay()

    def __call__(self, modulus: torch.Tensor, truth: torch.Tensor, rate: float) -> torch.Tensor:
        """Returns the batch's loss, without waiting for the GPU."""
        self.optimiser.rate.fill_(rate)
        if distributed.is_initialized():
            return self._step(modulus, truth)
        return self._replay(self._step, modulus, truth)

    def _step(self, modulus: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        loss = self._objective(self._light, modulus, truth)[0].mean()
        gradients = torch.autograd.grad(loss, self.optimiser.parameters)
        self.optimiser.step(mean_over_ranks(gradients))
        return loss.detach()

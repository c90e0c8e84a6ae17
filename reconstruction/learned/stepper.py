"""One step of training: loss, gradients, their mean over the ranks, and the update."""

import torch
from torch import distributed

from .light import Light
from .network import Lesson
from .optimiser import Optimiser
from .ranks import mean_over_ranks

_STEPS_BEFORE_CAPTURE = 3


class Stepper:
    """On one GPU the step is replayed as a CUDA graph, as its kernels are many and small."""

    def __init__(self, lesson: Lesson, light: Light) -> None:
        self._objective, self._light = lesson.objective, light
        self.optimiser = Optimiser(lesson.learner.parameters())
        self._taken = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, modulus: torch.Tensor, truth: torch.Tensor, rate: float) -> torch.Tensor:
        """Returns the batch's loss, without waiting for the GPU."""
        self.optimiser.rate.fill_(rate)
        self._taken += 1
        if not modulus.is_cuda or distributed.is_initialized():
            return self._step(modulus, truth)
        if self._taken <= _STEPS_BEFORE_CAPTURE:
            return self._warm_up(modulus, truth)
        if self._graph is None:
            self._modulus, self._truth = modulus.clone(), truth.clone()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._loss = self._step(self._modulus, self._truth)
        self._modulus.copy_(modulus)
        self._truth.copy_(truth)
        self._graph.replay()
        return self._loss.clone()

    def _warm_up(self, modulus: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        """Capture requires earlier steps on a stream other than the default one."""
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            loss = self._step(modulus, truth)
        torch.cuda.synchronize()
        return loss

    def _step(self, modulus: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        loss = self._objective(self._light, modulus, truth)[0].mean()
        gradients = torch.autograd.grad(loss, self.optimiser.parameters)
        self.optimiser.step(mean_over_ranks(gradients))
        return loss.detach()

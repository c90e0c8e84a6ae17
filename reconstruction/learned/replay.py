"""CUDA graphs. These networks' kernels are so many and so small that launching them is the cost."""

import threading
from collections.abc import Callable

import torch

_CALLS_BEFORE_CAPTURE = 3


class Replayed:
    """A function of tensors whose shapes never change. Off the GPU it is simply called."""

    def __init__(self, function: Callable[..., torch.Tensor]) -> None:
        self._function, self._calls = function, 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._in_use = threading.Lock()

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        if not inputs[0].is_cuda:
            return self._function(*inputs)
        with self._in_use, torch.cuda.device(inputs[0].device):
            self._calls += 1
            if self._calls <= _CALLS_BEFORE_CAPTURE:
                return self._warm_up(inputs)
            graph = self._graph or self._capture(inputs)
            for fixed, tensor in zip(self._inputs, inputs, strict=True):
                fixed.copy_(tensor)
            graph.replay()
            return self._output.clone()

    def _warm_up(self, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        """Capture requires earlier calls on a stream other than the default one."""
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            output = self._function(*inputs)
        torch.cuda.synchronize()
        return output

    def _capture(self, inputs: tuple[torch.Tensor, ...]) -> torch.cuda.CUDAGraph:
        self._inputs, graph = [tensor.clone() for tensor in inputs], torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            self._output = self._function(*self._inputs)
        self._graph = graph
        return graph

"""CUDA graphs. The networks' kernels are so many and so small that launching them is the cost."""

import gc
import threading
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

_CALLS_BEFORE_CAPTURE = 3
# All graphs take turns on one stream: CUDA allows one capture at a time, and they share the
# stream's workspaces.
_turn = threading.Lock()
_side_stream = cache(torch.cuda.Stream)


class Replay:
    """Calls a function of tensors, and on a GPU replays it once their shapes keep recurring.

    Give it the same function every time. It does not keep it, so that a model which owns a
    `Replay` frees its GPU memory as soon as it is dropped.
    """

    def __init__(self) -> None:
        self._shapes: list[torch.Size] = []
        self._calls = 0
        self._graph: _Graph | None = None

    def __call__(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return function(*inputs)
        callers = torch.cuda.current_stream(inputs[0].device)
        with _turn, torch.cuda.stream(side := _side_stream(inputs[0].device)):
            side.wait_stream(callers)
            output = self._run(function, inputs)
            callers.wait_stream(side)
        output.record_stream(callers)
        return output

    def _run(self, function: Callable[..., Tensor], inputs: tuple[Tensor, ...]) -> Tensor:
        if (shapes := [tensor.shape for tensor in inputs]) != self._shapes:
            self._shapes, self._calls, self._graph = shapes, 0, None
        self._calls += 1
        if self._calls <= _CALLS_BEFORE_CAPTURE:
            return function(*inputs)
        self._graph = self._graph or _Graph(function, inputs)
        return self._graph(inputs)


class _Graph:
    def __init__(self, function: Callable[..., Tensor], inputs: tuple[Tensor, ...]) -> None:
        self._inputs, self._graph = [tensor.clone() for tensor in inputs], torch.cuda.CUDAGraph()
        torch.cuda.empty_cache()  # the graph cannot use what the first calls left cached
        collecting = gc.isenabled()
        gc.disable()  # collecting an older graph would spoil the capture
        self._graph.capture_begin(capture_error_mode="thread_local")
        try:
            self._output = function(*self._inputs)
        finally:
            if collecting:
                gc.enable()
            self._graph.capture_end()

    def __call__(self, inputs: tuple[Tensor, ...]) -> Tensor:
        for fixed, tensor in zip(self._inputs, inputs, strict=True):
            fixed.copy_(tensor)
        self._graph.replay()
        return self._output.clone()

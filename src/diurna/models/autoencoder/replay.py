"""Replaying a training step on a GPU as one CUDA graph. Its hundreds of kernels take longer to launch than to run."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# The first calls allocate memory and start libraries, which a graph may not do.
PLAIN_CALLS = 3
# PyTorch can record one graph in a process, and must not free memory meanwhile.
ONE_GRAPH_AT_A_TIME = threading.Lock()


class Replayed:
    """Calls `step` with each argument, a number too, as a tensor on the GPU. Their shapes must never change."""

    def __init__(self, step: Callable[..., None]) -> None:
        self.step, self.calls = step, 0
        self.arguments: list[Tensor] = []
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, *arguments: Any) -> None:
        self.arguments = self.arguments or [torch.as_tensor(value, device="cuda").clone() for value in arguments]
        for kept, value in zip(self.arguments, arguments, strict=True):
            if isinstance(value, Tensor):
                kept.copy_(value, non_blocking=True)
            else:
                kept.fill_(value)
        self.calls += 1
        if self.calls <= PLAIN_CALLS:
            # PyTorch asks that these run on a side stream, as the recording does.
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                self.step(*self.arguments)
            torch.cuda.synchronize()
            return
        if self.calls == PLAIN_CALLS + 1:
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.step(*self.arguments)
        self.graph.replay()

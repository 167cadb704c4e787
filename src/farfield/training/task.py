"""What a network learns from, and the sums of its loss and gradient over several batches."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, distributed, nn

from farfield.jobs.threads import ordered_map
from farfield.training.devices import mixed_precision
from farfield.training.ranks import world_size


class Task(Protocol):
    """A batch is a light description, such as indices or a seed. Methods are called on several threads at once."""

    def batches(self, rng: np.random.Generator) -> Sequence[Any]:
        """One epoch's batches in order, as a function of `rng` alone."""

    def size(self, batch: Any, /) -> float:
        """A number that grows with the memory that the batch needs."""

    def load(self, batch: Any, rng: np.random.Generator, /) -> Sequence[np.ndarray | Tensor]:
        """The batch's arrays on the CPU, augmented with `rng` alone."""

    def loss(self, model: Any, arrays: Sequence[Tensor], /) -> tuple[Tensor, float | Tensor]:
        """The summed loss of what `load` gave, now on the model's device, and the count to divide it by."""


Draw = tuple[Any, tuple[int, ...]]  # a batch, and the seed of all that is random about it
Loaded = tuple[list[Tensor], int]  # its arrays, and a seed for torch


class Passes:
    """Runs batches through a model, each as if it were alone, so that threads and ranks change no result.

    A pass gives a list of tensors that add up over batches: [loss, count, batches], then, in training, the gradient of
    each trainable parameter and the new value of each buffer (batch normalisation's statistics).
    """

    def __init__(self, model: nn.Module, task: Task, device: torch.device, precision: str) -> None:
        self.model, self.task, self.device, self.precision = model, task, device, precision
        self.parameters = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        norms = (one for one in model.modules() if getattr(one, "track_running_stats", False) and one.training)
        self.buffers: list[Tensor] = [buffer for norm in norms for buffer in norm.buffers()]
        self.has_state = True  # dropout and the buffers are shared, so forward passes that use them take turns
        self._turn = threading.Lock()

    def load(self, draw: Draw) -> Loaded:
        rng = np.random.default_rng(draw[1])
        arrays = [torch.as_tensor(array) for array in self.task.load(draw[0], rng)]
        return arrays, int(rng.integers(2**63))

    def _run(self, loaded: Loaded) -> list[Tensor]:
        arrays, learning = [array.to(self.device) for array in loaded[0]], self.model.training
        with self._turn if self.has_state else nullcontext():
            before = [buffer.clone() for buffer in self.buffers]
            self._generator().manual_seed(loaded[1])
            with torch.set_grad_enabled(learning), mixed_precision(self.device, self.precision):
                loss, count = self.task.loss(self.model, arrays)
            after = [buffer.clone() for buffer in self.buffers]
            for buffer, value in zip(self.buffers, before, strict=True):
                buffer.data.copy_(value)
        totals = torch.stack([torch.as_tensor(one, device=self.device).float() for one in (loss.detach(), count, 1)])
        if not learning:
            return [totals]
        return [totals, *torch.autograd.grad(loss, list(self.parameters.values()), materialize_grads=True), *after]

    def _generator(self) -> torch.Generator:
        return (
            torch.default_generator if self.device.type == "cpu" else torch.cuda.default_generators[self.device.index]
        )

    def try_out(self, loaded: Loaded) -> None:
        """A pass that changes nothing, and shows whether forward passes may overlap."""
        self._run(loaded)
        untouched = torch.Generator(self.device).manual_seed(loaded[1]).get_state()
        self.has_state = bool(self.buffers) or not torch.equal(self._generator().get_state(), untouched)

    def sums(self, groups: Sequence[Sequence[Draw]]) -> Iterator[list[Tensor]]:
        """For each group of this rank's batches, the sum of the passes of all ranks."""
        if self.device.type == "cpu":
            for group in groups:
                yield self._total(ordered_map(lambda draw: self._run(self.load(draw)), group))
        else:
            ahead = ordered_map(self.load, (draw for group in groups for draw in group))
            for group in groups:
                yield self._total(self._run(next(ahead)) for _ in group)

    def _total(self, passes: Iterable[list[Tensor]]) -> list[Tensor]:
        # Fresh tensors, as autograd may give two parameters the same one, or one of another layout.
        shapes = [*self.parameters.values(), *self.buffers] if self.model.training else []
        total = [torch.zeros(3, device=self.device), *map(torch.zeros_like, shapes)]
        for one in passes:
            torch._foreach_add_(total, one)
        if world_size() > 1:
            for work in [distributed.all_reduce(tensor, async_op=True) for tensor in total]:
                work.wait()
        return total

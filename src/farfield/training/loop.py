"""The training loop.

Every random draw follows from the seed and the batch's place in the run. So a checkpoint needs only that place to
resume exactly, and it does not matter which thread or rank takes a batch.
"""

import json
import logging
import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, distributed, nn

from farfield.choices import Device
from farfield.errors import InputError
from farfield.files import atomic_file
from farfield.jobs.contents import sync
from farfield.jobs.outputs import resume_dir
from farfield.training.curves import Point, append_points
from farfield.training.devices import choose_device, keep_freed_memory
from farfield.training.optimiser import Optimiser
from farfield.training.ranks import process_group, rank, world_size
from farfield.training.settings import TrainingSettings
from farfield.training.task import Draw, Passes, Task

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_POINTS_AN_EPOCH = 50


@dataclass
class Progress:
    """How far a run is. Losses are means over an epoch, for each unit that the task counts."""

    steps: int = 0
    steps_in_epoch: int = 0
    loss_sum: float = 0.0
    count: float = 0.0
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)


def _draws(task: Task, seed: int, epoch: int) -> list[Draw]:
    batches = task.batches(np.random.default_rng((seed, epoch)))
    return [(batch, (seed, epoch, index + 1)) for index, batch in enumerate(batches)]


def _hash(text: str, tensors: Iterable[Tensor]) -> str:
    digest = xxhash.xxh3_128(text.encode())
    for tensor in tensors:
        digest.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


class _Run:
    def __init__(self, passes: Passes, settings: TrainingSettings, out_dir: Path) -> None:
        self.passes, self.settings, self.out_dir = passes, settings, out_dir
        self.optimiser, self.progress = Optimiser(passes.parameters, settings), Progress()
        buffers = {f"buffer{index}": buffer for index, buffer in enumerate(passes.buffers)}
        self.weights = {name: tensor.data for name, tensor in (passes.parameters | buffers).items()}
        averaged = self.weights if settings.average > 1 else {}
        self.sums = {name: torch.zeros_like(weight) for name, weight in averaged.items()}
        parts = {"weights": self.weights, "optimiser": self.optimiser.state, "sums": self.sums}
        self.state = {f"{part}.{name}": tensor for part, own in parts.items() for name, tensor in own.items()}
        self.checkpoint, self.saved_at = resume_dir(out_dir) / "checkpoint.safetensors", time.monotonic()
        self.identity = self._try_worst_batch()

    def _try_worst_batch(self) -> str:
        """Run out of memory now rather than hours in. Returns a hash that tells this run from others."""
        draws = _draws(self.passes.task, self.settings.seed, 0)
        worst = self.passes.load(max(draws, key=lambda draw: self.passes.task.size(draw[0])))
        try:
            self.passes.try_out(worst)
        except torch.OutOfMemoryError:
            raise InputError("the largest batch does not fit the GPU; make batches smaller, and more a step") from None
        settings = self.settings.model_dump_json(exclude={"gpus", "checkpoint_seconds"})
        return _hash(f"{FORMAT_VERSION} {settings} {len(draws)}", [*worst[0], *self.weights.values()])

    def _take_checkpoint(self) -> bool:
        """Load a checkpoint if it is whole and of this run, and tell whether it was. Those of 0.3.0 have no hash."""
        with suppress(SafetensorError), safe_open(self.checkpoint, "pt") as stored:
            if (notes := stored.metadata())["identity"] != self.identity:
                return False
            if "hash" in notes and notes["hash"] != _hash(notes["progress"], map(stored.get_tensor, self.state)):
                return False
            self.progress = Progress(**json.loads(notes["progress"]))
            for name, tensor in self.state.items():
                tensor.copy_(stored.get_tensor(name))
            return True
        return False

    def resume(self) -> None:
        """Take up this run's checkpoint, if there is one. The first rank hands its state to the others."""
        if rank() == 0 and self.checkpoint.exists():
            if self._take_checkpoint():
                logger.info("Resuming after step %d", self.progress.steps)
            else:
                logger.warning("%s is damaged, or of other settings or data, so training starts anew", self.checkpoint)
        if world_size() > 1:
            text = json.dumps(asdict(self.progress)).encode()
            size = torch.tensor(len(text), device=self.passes.device)
            distributed.broadcast(size, 0)
            shared = torch.tensor(list(text.ljust(int(size))), dtype=torch.uint8, device=self.passes.device)
            for tensor in (shared, *self.state.values()):
                distributed.broadcast(tensor, 0)
            self.progress = Progress(**json.loads(bytes(shared.tolist())))
        append_points(self.out_dir, self.progress.points)

    def _save_if_due(self) -> None:
        if rank() == 0 and time.monotonic() - self.saved_at >= self.settings.checkpoint_seconds:
            progress = json.dumps(asdict(self.progress))
            metadata = {"identity": self.identity, "progress": progress, "hash": _hash(progress, self.state.values())}
            with atomic_file(self.checkpoint) as temporary:
                save_file({name: tensor.contiguous() for name, tensor in self.state.items()}, temporary, metadata)
                sync(temporary)
            self.saved_at = time.monotonic()

    def plot(self, values: dict[str, float]) -> None:
        self.progress.points.append((self.progress.steps, values))
        append_points(self.out_dir, self.progress.points[-1:])

    def _step(self, sums: Sequence[Tensor], rate: float) -> dict[str, float]:
        loss, count, batches = sums[0].tolist()
        gradients = dict(zip(self.passes.parameters, sums[1:], strict=False))
        divisor = count or 1.0
        norm = float(nn.utils.get_total_norm(gradients.values())) / divisor
        if not math.isfinite(loss + norm):
            raise InputError(f"training diverged at step {self.progress.steps + 1}; lower its learning_rate")
        torch._foreach_div_(list(gradients.values()), divisor * max(1.0, norm / (self.settings.clip or math.inf)))
        self.optimiser.step(gradients, rate)
        for buffer, total in zip(self.passes.buffers, sums[1 + len(gradients) :], strict=True):
            buffer.copy_(total / batches)
        self.progress.steps += 1
        self.progress.steps_in_epoch += 1
        self.progress.loss_sum += loss
        self.progress.count += count
        return {"step/loss": loss / divisor, "step/learning_rate": rate, "step/gradient_norm": norm}

    def train_epoch(self, epoch: int) -> float:
        """What remains of the epoch. Returns its mean loss."""
        settings, progress = self.settings, self.progress
        draws, each = _draws(self.passes.task, settings.seed, epoch), settings.batches_per_step
        steps = [draws[first : first + each][rank() :: world_size()] for first in range(0, len(draws), each)]
        for sums in self.passes.sums(steps[progress.steps_in_epoch :]):
            done = (epoch + (progress.steps_in_epoch + 0.5) / len(steps)) / settings.epochs
            values = self._step(sums, settings.rate(done))
            if progress.steps % math.ceil(len(steps) / _POINTS_AN_EPOCH) == 0:
                self.plot(values)
            self._save_if_due()
        for name, total in self.sums.items() if epoch >= settings.epochs - settings.average else ():
            total += self.weights[name]
        loss = progress.loss_sum / (progress.count or 1.0)
        progress.steps_in_epoch, progress.loss_sum, progress.count = 0, 0.0, 0.0
        return loss

    def validate(self, task: Task) -> float:
        model = self.passes.model
        modes = [(module, module.training) for module in model.modules()]
        passes = Passes(model.eval(), task, self.passes.device, self.settings.precision)
        passes.has_state = False
        loss, count, _ = next(passes.sums([_draws(task, 0, 0)[rank() :: world_size()]]))[0].tolist()
        for module, training in modes:
            module.training = training
        return float(loss / (count or 1.0))


def fit(
    model: nn.Module,
    task: Task,
    settings: TrainingSettings,
    out_dir: Path,
    device: Device = "auto",
    validation: Task | None = None,
) -> Progress:
    """Train the parameters that require a gradient, and leave `model` on the CPU in evaluation mode.

    Build the model after `torch.manual_seed(settings.seed)`. Curves go to `out_dir`; the caller saves the weights. To
    use several GPUs without typing torchrun, call the function that calls this one through `ranks.on_ranks`.
    """
    place = choose_device(device)
    keep_freed_memory()
    with process_group(place):
        run = _Run(Passes(model.to(place).train(), task, place, settings.precision), settings, out_dir)
        run.resume()
        progress = run.progress
        for epoch in range(len(progress.losses), settings.epochs):
            began = time.monotonic()
            progress.losses.append(run.train_epoch(epoch))
            values = {"epoch/loss": progress.losses[-1]}
            if validation:
                progress.validation_losses.append(run.validate(validation))
                values["epoch/validation_loss"] = progress.validation_losses[-1]
            run.plot(values)
            shown = ", ".join(f"{tag.removeprefix('epoch/')} {value:.4f}" for tag, value in values.items())
            logger.info("Epoch %d of %d: %s, %.1f s", epoch + 1, settings.epochs, shown, time.monotonic() - began)
    for name, total in run.sums.items():
        run.weights[name].copy_(total / min(settings.average, settings.epochs))
    model.cpu().eval()
    return progress

"""How a network is trained. This module imports no torch."""

import math
from typing import Literal

from pydantic import Field

from farfield.settings import Settings


class TrainingSettings(Settings):
    epochs: int = Field(default=10, ge=1, le=100_000)
    batches_per_step: int = Field(default=2, ge=1, le=1024)  # also the most threads or GPUs that a step can use
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = Field(default=1e-3, gt=0)  # at its peak
    schedule: Literal["constant", "linear", "cosine"] = "linear"
    warmup: float = Field(default=0.05, ge=0, lt=1)  # share of the run
    weight_decay: float = Field(default=0.0, ge=0)  # decoupled, and on matrices only
    clip: float | None = Field(default=5.0, gt=0)  # of the gradient's norm
    average: int = Field(default=1, ge=1)  # the final weights are the mean over this many last epochs
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    gpus: int | None = Field(default=None, ge=1)  # by default, all that the job sees: in a local run.sh, one
    checkpoint_seconds: float = Field(default=120, ge=0)
    seed: int = Field(default=0, ge=0)

    def rate(self, progress: float) -> float:
        """The learning rate when this share of the run is done."""
        if progress < self.warmup:
            return self.learning_rate * progress / self.warmup
        past = (progress - self.warmup) / (1 - self.warmup)
        shapes = {"constant": 1.0, "linear": 1 - past, "cosine": (1 + math.cos(math.pi * past)) / 2}
        return self.learning_rate * shapes[self.schedule]

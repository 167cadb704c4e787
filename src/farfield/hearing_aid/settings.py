"""A file in egs/hearing_aid/conf. This module imports no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from farfield.jobs.slurm import SlurmSettings
from farfield.localize.designs import CovarianceDesign, GccDesign
from farfield.scenes.settings import SNRS, Lessons, Snr, SpeechSettings
from farfield.settings import Settings

BETTER, SRP = "better", "srp"
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]
RESOLUTIONS = (10, 100)  # milliseconds
ROOM_SNRS: tuple[Snr, ...] = ("clean", 10)


class Geometry(Settings):
    """The pairs of channels, from 0, whose GCC-PHAT the paper's networks see. The other systems take those channels."""

    pairs: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if any(first == second for first, second in self.pairs):
            raise ValueError("a pair needs two different channels")
        return self

    @property
    def channels(self) -> tuple[int, ...]:
        return tuple(sorted({channel for pair in self.pairs for channel in pair}))

    def design(self, hidden: tuple[int, ...]) -> GccDesign:
        row = self.channels.index
        return GccDesign(pairs=tuple((row(first), row(second)) for first, second in self.pairs), hidden=hidden)


class Better(Settings):
    network: CovarianceDesign
    lessons: Lessons


class Trial(Settings):
    """The test, which is the same for every system."""

    part: Literal["dev", "test"] = "test"  # tune on dev
    seconds: float = Field(ge=0.1, le=1000)  # from each azimuth, at each SNR
    snrs: tuple[Snr, ...] = Field(default=SNRS, min_length=1)
    field_seconds: float = Field(default=120, ge=1, le=3600)


class StudySettings(Settings):
    measured: bool = False  # insist on --speech and --responses, and show the paper's figures beside ours
    speech: SpeechSettings = SpeechSettings()
    geometries: dict[Name, Geometry] = Field(min_length=1)
    nets: dict[Name, tuple[Annotated[int, Field(ge=1, le=8192)], ...]] = Field(min_length=1)  # their hidden layers
    lessons: Lessons
    better: tuple[Better, ...] = ()
    test: Trial
    slurm: SlurmSettings = SlurmSettings()

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if taken := {BETTER, SRP} & self.nets.keys():
            raise ValueError(f"nets: the name '{min(taken)}' is taken")
        if len({one.network.milliseconds for one in self.better}) < len(self.better):
            raise ValueError("better: give at most one network for each length in milliseconds")
        if 10 not in self.test.snrs:
            raise ValueError("test.snrs: must have 10, as the tables are at 10 dB")
        return self

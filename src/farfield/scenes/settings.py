"""What speech and scenes a localiser learns from. This module imports no torch."""

from typing import Annotated, Literal

from pydantic import Field

from farfield.localize.designs import CovarianceDesign
from farfield.settings import Settings
from farfield.simulate.settings import Share, SimulationSettings, VoiceName
from farfield.training.settings import TrainingSettings

Snr = Literal["clean"] | Annotated[int, Field(ge=-30, le=60)]  # dB
SNRS: tuple[Snr, ...] = ("clean", 20, 10, 0, -10)
Minutes = Annotated[float, Field(ge=0.1, le=6000)]


class SpeechSettings(Settings):
    """Minutes of dry speech. A corpus that has less gives what it has."""

    train: Minutes = 8
    dev: Minutes = 1
    test: Minutes = 3
    voices: tuple[VoiceName, ...] = Field(default=SimulationSettings.model_fields["voices"].default, min_length=2)


class Lessons(Settings):
    """The examples that a network is trained on. None comes twice."""

    examples: int = Field(ge=1)  # spans of audio, over all epochs
    batch: int = Field(default=256, ge=8, le=8192)
    snrs: tuple[Snr, ...] = Field(default=SNRS, min_length=1)
    reverberant: Share = 0.0  # of the examples: in a random room, with microphones that differ a little
    field_seconds: float = Field(default=120, ge=1, le=3600)  # of diffuse speech, which the examples share
    training: TrainingSettings = TrainingSettings(epochs=4, batches_per_step=1)


class LocaliserSettings(Settings):
    """A file in conf/localizer."""

    speech: SpeechSettings = SpeechSettings()
    network: CovarianceDesign = CovarianceDesign()
    lessons: Lessons

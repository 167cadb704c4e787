"""The settings of the networks that the recipe trains (`conf/model`). This module imports no torch."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from farfield.choices import Decoder
from farfield.settings import Settings, load_by_method
from farfield.training.settings import TrainingSettings

Speed = Annotated[float, Field(ge=0.5, le=2, multiple_of=0.01)]


class AugmentSettings(Settings):
    """SpecAugment's masks, and changes such as another vocal tract or room would make."""

    frequency_masks: int = Field(default=2, ge=0, le=20)
    frequency_share: float = Field(default=0.2, ge=0, le=1)  # of the bands, at most, in one mask
    time_masks: float = Field(default=0.5, ge=0, le=20)  # a second
    time_frames: int = Field(default=20, ge=0)  # at most, in one mask
    warp: float = Field(default=0.0, ge=0, le=0.5)  # the most by which the band axis is stretched or squeezed
    colour: float = Field(default=0.0, ge=0, le=10)  # strength of smooth random changes to the bands' range and level


class NetworkSettings(Settings):
    features: str = "fbank"  # in conf/features, unless the system names others
    channels: Literal["concatenate", "attend"] = "concatenate"
    kept_channels: tuple[int, int] = (2, 4)  # channel dropout for `attend`: a batch keeps between so many
    batch_seconds: float = Field(default=30, gt=0, le=10_000)
    held_out: float = Field(default=0.01, ge=0, le=0.5)  # share of the segments, for the validation curve
    augment: AugmentSettings = AugmentSettings()
    training: TrainingSettings = TrainingSettings()

    @model_validator(mode="after")
    def _check_kept_channels(self) -> Self:
        if not 1 <= self.kept_channels[0] <= self.kept_channels[1]:
            raise ValueError("kept_channels must be [fewest, most], each at least 1")
        return self


class HybridSettings(NetworkSettings):
    method: Literal["hybrid"] = "hybrid"
    after: str = "tri"  # the GMM that gives the alignments and the tree
    headset_alignments: bool = True  # take that GMM from `ihm`, where the corpus has headsets
    width: int | None = Field(default=None, ge=16, le=4096, multiple_of=8)
    dilations: tuple[Annotated[int, Field(ge=1, le=16)], ...] = (1, 1, 2, 3, 1, 5, 8)  # of each layer, in 30 ms
    stretch: float = Field(default=0.15, ge=0, le=0.5)  # the most by which the tempo of frames and labels varies

    def sized(self, hours: float) -> Self:
        """With a width that suits so much speech, unless one is given: 192 for an hour, 256 for 5, 512 for 80."""
        return self.model_copy(update={"width": self.width or 64 * max(1, round(4 * (hours / 5) ** 0.25))})


class ConformerSettings(NetworkSettings):
    method: Literal["conformer"] = "conformer"
    decoder: Decoder = "hlg"
    speeds: tuple[Speed, ...] = Field(default=(0.9, 1.0, 1.1), min_length=1)
    units: int = Field(default=500, ge=2, le=50_000)
    sentencepiece: Path | None = None  # a model of one's own, in place of `units` trained ones
    width: int = Field(default=256, ge=16, le=4096, multiple_of=8)
    layers: int = Field(default=12, ge=1, le=100)
    heads: int = Field(default=4, ge=1)
    kernel: int = Field(default=31, ge=1)
    dropout: float = Field(default=0.1, ge=0, lt=1)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        if self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        return self


def load_network_settings(name_or_file: str) -> HybridSettings | ConformerSettings:
    return load_by_method(name_or_file, (HybridSettings, ConformerSettings))

"""What a localisation network is made of. This module imports no torch."""

from typing import Annotated, Literal

from pydantic import Field

from farfield.audio import to_samples
from farfield.settings import Settings

AZIMUTH_STEP = 5  # degrees
NUM_AZIMUTHS = 360 // AZIMUTH_STEP
FRAME, SHIFT = to_samples(0.01), to_samples(0.005)


class GccDesign(Settings):
    """A feed-forward network on the GCC-PHAT of 10 ms, after Anemüller and Schoof."""

    kind: Literal["gcc"] = "gcc"
    pairs: tuple[tuple[int, int], ...] = Field(min_length=1)
    hidden: tuple[int, ...]  # none makes it linear

    @property
    def span(self) -> int:
        return FRAME


class CovarianceDesign(Settings):
    """A network on whitened spatial covariances up to 8 kHz, which also says when nobody speaks."""

    kind: Literal["covariance"] = "covariance"
    milliseconds: Literal[10, 100] = 100  # of audio for each decision
    elevations: tuple[Annotated[float, Field(ge=-90, le=90)], ...] = Field(default=(0,), min_length=1)  # looked at
    width: int = Field(default=256, ge=8, le=8192)

    @property
    def span(self) -> int:
        return to_samples(self.milliseconds / 1000)


Design = Annotated[GccDesign | CovarianceDesign, Field(discriminator="kind")]

"""What a simulated corpus is like. The defaults are the demo's."""

import zlib
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from farfield.settings import Settings


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("give the lower bound first")
    return bounds


Reverberation = Annotated[float, Field(ge=0.15, le=2.0)]
Distance = Annotated[float, Field(ge=0.5, le=8.0)]
Share = Annotated[float, Field(ge=0.0, le=1.0)]
VoiceName = Annotated[str, Field(pattern=r"^(en_[A-Z]{2}-\w+-\w+|.+\.onnx)$")]


class SimulationSettings(Settings):
    seed: int = Field(0, ge=0)
    meetings: int = Field(4, ge=1, le=900)  # of synthetic voices; recorded speech makes as many as its talkers fill
    speech_minutes: float = Field(105.0, gt=0, le=60_000)  # in those meetings together
    talkers_per_meeting: int = Field(4, ge=2, le=5)
    official: bool = False  # add a dev and a test meeting whose talkers are heard nowhere else
    official_minutes: float = Field(8.0, gt=0, le=600)  # of synthetic speech in each of the two
    unheard_minutes: float = Field(0.0, ge=0, le=600)  # of synthetic speech in one more test meeting, of new talkers
    test_only: bool = False  # the `meetings` are all for test; of recorded speech, they take only `speech_minutes`
    replay: tuple[str, ...] = ()  # the meetings to take from real annotations; none means all
    # en_GB-cori-high works too, but takes seven times as long as these.
    voices: tuple[VoiceName, ...] = Field(
        tuple(f"en_US-{name}-medium" for name in ("ljspeech", "john", "kristin", "bryce", "norman")), min_length=1
    )
    class_shares: tuple[Share, Share, Share, Share] = (0.35, 0.25, 0.2, 0.2)  # sit H-, sit H+, stand H-, stand H+
    overlap: float = Field(0.14, ge=0, le=0.3)  # the share of speech time with two talkers
    rt60: Annotated[tuple[Reverberation, Reverberation], AfterValidator(_ascending)] = (0.4, 0.7)
    snr_db: Annotated[tuple[float, float], AfterValidator(_ascending)] = (10.0, 25.0)
    seated_distance: Annotated[tuple[Distance, Distance], AfterValidator(_ascending)] = (0.7, 1.5)
    standing_distance: Annotated[tuple[Distance, Distance], AfterValidator(_ascending)] = (2.0, 3.5)

    def rng(self, *purpose: str | int) -> np.random.Generator:
        """A stream for each purpose, so that one choice does not move the others."""
        return np.random.default_rng([self.seed, zlib.crc32(repr(purpose).encode())])

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if abs(sum(self.class_shares) - 1) > 1e-6:
            raise ValueError(f"class_shares add up to {sum(self.class_shares):g}, not 1")
        if self.official and self.test_only:
            raise ValueError("give 'official' or 'test_only', not both")
        if self.speech_minutes / self.meetings < 0.25:
            raise ValueError("speech_minutes must give each meeting 0.25 minutes or more")
        return self

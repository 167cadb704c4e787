"""Which static features to compute."""

from typing import Literal, Self

from pydantic import Field, model_validator

from farfield.audio import SAMPLE_RATE
from farfield.features.mel import mel_filters
from farfield.settings import Settings, find_conf, parse_settings, read_yaml


class FeatureSettings(Settings):
    """The defaults are Kaldi's, but that c0 takes the place of log energy."""

    name: str = "plp"
    kind: Literal["plp", "mfcc", "fbank"] = "plp"
    mel_bins: int = Field(23, ge=3, le=120)
    cepstra: int = Field(13, ge=1)  # c0 included; unused by fbank
    lpc_order: int = Field(12, ge=1)  # plp only
    lifter: float = Field(22, ge=0)
    low_hz: float = Field(20, ge=0)
    high_hz: float = Field(SAMPLE_RATE / 2, gt=0, le=SAMPLE_RATE / 2)
    window: Literal["povey", "hamming", "hanning"] = "povey"
    preemphasis: float = Field(0.97, ge=0, le=1)
    dither: float = Field(1.0, ge=0)  # standard deviation, in 16-bit steps

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.kind == "plp" and not self.cepstra - 1 <= self.lpc_order <= self.mel_bins:
            raise ValueError(f"lpc_order must lie between cepstra - 1 ({self.cepstra - 1}) and mel_bins")
        if self.kind == "mfcc" and self.cepstra > self.mel_bins:
            raise ValueError(f"cepstra must not exceed mel_bins ({self.mel_bins})")
        if self.low_hz >= self.high_hz:
            raise ValueError("low_hz must be below high_hz")
        if not mel_filters(self.mel_bins, self.low_hz, self.high_hz)[0].any(axis=1).all():
            raise ValueError(
                "a mel filter is narrower than the spectrum's resolution; lower mel_bins or widen the band"
            )
        return self

    @property
    def dimension(self) -> int:
        return self.mel_bins if self.kind == "fbank" else self.cepstra


def load_features(name_or_file: str) -> FeatureSettings:
    """The settings in `conf/features/<name>.yaml` or in a YAML file, named after that file."""
    path = find_conf("features", name_or_file)
    return parse_settings(FeatureSettings, {"name": path.stem} | read_yaml(path), path)

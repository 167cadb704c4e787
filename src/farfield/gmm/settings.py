"""The settings of a training stage (`conf/model`) and of test-time adaptation (`conf/adaptation`)."""

from typing import Literal, Self

from pydantic import Field, model_validator

from farfield.settings import Settings, find_conf, load_settings

# The paper's model, and the frames of the 80 hours that it was trained on.
_AMI_FRAMES, _AMI_STATES, _AMI_GAUSSIANS = 29e6, 3000, 48_000


class LdaSettings(Settings):
    dimension: int = Field(default=40, ge=2, le=200)
    splice: int = Field(default=3, ge=0, le=10)  # frames each way
    mllt_updates: int = Field(default=3, ge=0)


class ModelSettings(Settings):
    method: Literal["monophones", "triphones", "single_pass"]
    after: str | None = None  # the model whose alignments start this one
    after_frontend: str | None = None  # the front-end on which that model is trained, if not this model's own
    iterations: int = Field(default=20, ge=0, le=1000)
    realignments: int = Field(default=2, ge=0)  # spread over the iterations
    states: int | None = Field(default=None, ge=1, le=100_000)
    gaussians: int | None = Field(default=None, ge=1, le=2_000_000)
    scale: float = Field(default=1.0, gt=0, le=20)  # multiplies the sizes that follow from the data
    lda: LdaSettings | None = None
    speaker_adaptive: bool = False
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if (self.method == "monophones") != (self.after is None):
            raise ValueError("monophones start from nothing; every other method needs 'after', the model to start from")
        if (self.lda or self.speaker_adaptive) and self.method != "triphones":
            raise ValueError("'lda' and 'speaker_adaptive' need 'method: triphones'")
        if self.speaker_adaptive and (self.lda or self.after_frontend):
            raise ValueError("a speaker-adaptive model keeps the features of its 'after' model; set them there")
        return self

    def sizes(self, frames: int) -> tuple[int, int]:
        """States and Gaussians: as given, or scaled down from the paper's model to this many frames."""
        share = frames / _AMI_FRAMES
        return (
            self.states or round(self.scale * _AMI_STATES * share**0.3),
            self.gaussians or round(self.scale * _AMI_GAUSSIANS * share**0.5),
        )


class AdaptationSettings(Settings):
    method: Literal["none", "cmllr", "mllr"] = "none"
    supervised: bool = False  # from the reference words rather than a first pass
    by_posture: bool = False
    iterations: int = Field(default=7, ge=1, le=20)
    passes: int | None = Field(default=None, ge=1, le=10)  # of adapting and decoding; None: 2 for SAT, else 1
    shift_means: bool | None = None  # each state's, after the transforms; None: for a SAT model with LDA
    least_frames: int = Field(default=500, ge=1)  # for a full transform
    least_frames_diagonal: int = Field(default=50, ge=1)
    least_frames_posture: int = Field(default=1500, ge=1)  # of speech, for a posture to get transforms of its own


def load_model_settings(name_or_file: str) -> ModelSettings:
    return load_settings(ModelSettings, find_conf("model", name_or_file))


def load_adaptation(name_or_file: str) -> AdaptationSettings:
    return load_settings(AdaptationSettings, find_conf("adaptation", name_or_file))

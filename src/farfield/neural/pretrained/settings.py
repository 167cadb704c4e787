"""Which checkpoint recognises, and how. This module imports no torch."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from farfield.choices import Decoder
from farfield.neural.pretrained.checkpoint import Kind, files_in, kind_of
from farfield.settings import Settings, find_conf, load_settings
from farfield.training.settings import TrainingSettings

Precision = Literal["auto", "float32", "bfloat16", "int8"]

_SIGNS = {"whisper": "whisper", r"[-_/](tdt|rnnt)\b": "transducer"}  # in a name on the hub


class FineTuneSettings(TrainingSettings):
    epochs: int = Field(default=3, ge=1, le=100_000)
    learning_rate: float = Field(default=2e-5, gt=0)
    batch_seconds: float = Field(default=60, gt=0)  # padding included
    top_layers: int | None = Field(default=None, ge=0)  # of the encoder, which learn with the output layer; None: all


class PretrainedSettings(Settings):
    method: Literal["pretrained"] = "pretrained"
    checkpoint: str = Field(default="nvidia/parakeet-ctc-0.6b", min_length=1)  # a Hugging Face name, or a folder
    kind: Kind = "ctc"  # if not given, it follows from a folder's config.json or from the name
    decoder: Decoder = "greedy"
    fine_tune: FineTuneSettings | None = None
    precision: Precision = "auto"  # of inference
    language: str | None = None  # that Whisper or a transducer hears, such as de; None: it is detected

    @field_validator("language", mode="before")
    @classmethod
    def _norwegian(cls, language: Any) -> Any:
        return "no" if language is False else language  # as YAML reads it

    @model_validator(mode="before")
    @classmethod
    def _infer_kind(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(name := given.get("checkpoint"), str)):
            return given
        if (Path(name) / "config.json").is_file():
            return {"kind": kind_of(Path(name))} | given
        return {"kind": next((kind for sign, kind in _SIGNS.items() if re.search(sign, name.lower())), "ctc")} | given

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.kind != "ctc" and (self.fine_tune or self.decoder != "greedy"):
            raise ValueError(f"'fine_tune' and the decoders hlg and k2 are for CTC models, not for a {self.kind} model")
        if self.kind == "whisper" and self.precision == "int8":
            raise ValueError("precision int8 is for CTC models and transducers, not for Whisper")
        if self.kind == "ctc" and self.language:
            raise ValueError("'language' is not for a CTC model, which knows only the language of its training")
        return self

    def input_files(self) -> list[Path]:
        """A folder's files, so that a change to them redoes what rests on them; none for a hub name."""
        return files_in(Path(self.checkpoint))


def load_pretrained_settings(name_or_file: str) -> PretrainedSettings:
    return load_settings(PretrainedSettings, find_conf("model", name_or_file))

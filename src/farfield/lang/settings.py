"""What the lexicon and the language model are made from."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from farfield.settings import Settings

DEFAULT_PRUNING = 3e-7


class LangSettings(Settings):
    order: int = Field(3, ge=1, le=6)
    vocabulary_size: int = Field(50_000, ge=1)
    pruning: float | None = Field(None, ge=0, lt=1)  # unset: DEFAULT_PRUNING, but a user's ARPA file stays whole
    extra_texts: tuple[Path, ...] = ()
    arpa: Path | None = None
    lexicon: Path | None = None
    units: Literal["auto", "english", "graphemes"] = "auto"  # without a lexicon; auto goes by the transcripts

    @model_validator(mode="after")
    def _refuse_unused_settings(self) -> Self:
        for name in ("order", "vocabulary_size", "extra_texts"):
            if self.arpa and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"'{name}' is for estimating a model, and 'arpa' gives a finished one; drop either")
        if self.lexicon and self.units != "auto":
            raise ValueError("'units' is for making pronunciations, and 'lexicon' gives finished ones; drop either")
        return self

    @property
    def pruning_threshold(self) -> float:
        if self.pruning is None:
            return 0.0 if self.arpa else DEFAULT_PRUNING
        return self.pruning

    @property
    def label(self) -> str:
        """The model's name in result tables."""
        if self.arpa:
            return self.arpa.name.removesuffix(".gz").removesuffix(".arpa")
        return "+".join([f"{self.order}gram", *(path.name.partition(".")[0] for path in self.extra_texts)])

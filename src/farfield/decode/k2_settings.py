"""What the k2 decoder makes beyond a best path, and where it runs."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from farfield.choices import Device
from farfield.errors import InputError
from farfield.lang.settings import LangSettings
from farfield.settings import Settings


class K2Settings(Settings):
    lattice_beam: float = Field(default=6.0, gt=0, le=100)  # in the language model's nats
    nbest: int = Field(default=100, ge=1, le=10_000)
    rescoring_arpa: Path | None = None  # a larger language model, which reorders the n-best lists
    rescoring_order: int | None = Field(default=None, ge=2, le=6)  # or one of this order, from the same texts
    keep_lattices: bool = False
    device: Device = "auto"
    batch_frames: int = Field(default=4000, ge=1)

    @model_validator(mode="after")
    def _refuse_two_models(self) -> Self:
        if self.rescoring_arpa and self.rescoring_order:
            raise ValueError("'rescoring_arpa' and 'rescoring_order' each give the larger model; drop either")
        return self

    def rescoring_lang(self, lang: LangSettings) -> LangSettings | None:
        """The settings of the lang folder that `rescoring_order` asks for, given those of the first pass."""
        if not self.rescoring_order:
            return None
        if lang.arpa:
            raise InputError(f"k2: 'rescoring_order' needs texts, but {lang.arpa} is finished; give 'rescoring_arpa'")
        # The transcripts alone make a model that is small enough unpruned.
        return lang.model_copy(update={"order": self.rescoring_order} | ({} if lang.extra_texts else {"pruning": 0.0}))

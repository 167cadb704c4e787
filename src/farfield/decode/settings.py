"""How wide the search is, and how the language model is weighed."""

from pydantic import Field

from farfield.settings import Settings


class DecodeSettings(Settings):
    beam: float = Field(default=12.0, gt=0, le=1000)  # in the language model's nats, as Kaldi's
    max_active: int = Field(default=3000, ge=10)  # states alive at once
    lm_weight: float | None = Field(default=None, gt=0)  # None: tuned on dev
    insertion_penalty: float | None = None  # nats a word; None: tuned on dev
    tuning_words: int = Field(default=8000, ge=1)  # of dev, at most, for a GMM or a hybrid

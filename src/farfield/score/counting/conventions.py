"""Named ways of writing words down before they are compared. Each is applied alike to reference and hypothesis."""

import re
import sys
import unicodedata
from functools import cache, lru_cache
from typing import Any

from farfield.score.study import Convention

DESCRIPTIONS: dict[Convention, str] = {
    "verbatim": "every word counts as written, hesitations included; only letter case is ignored",
    "kaldi": "hesitations and noise tags are dropped; backchannels and spellings are unified",
    "whisper": "Whisper's English normaliser: fillers dropped, contractions expanded, numbers as digits",
    "cer": "every character is counted in place of a word; spaces and letter case are ignored",
}

_TAG = re.compile(r"\[.*\]|<.*>")
# The word lists are those of Kaldi's AMI recipe.
_HESITATIONS = "ach ah eee eh er ew ha hee hm hmm hmmm huh mm oof uh um"
_YES = "mhm mm-hm mm-hmm mm-huh mmhm uh-hmm uhhuh uh-huh um-hmm um-hum"
_NO = "huh-uh huhuh uh-uh uhuh"
_KALDI_WORDS = {
    **dict.fromkeys(_HESITATIONS.split(), ""),
    **dict.fromkeys(_YES.split(), "uh-huh"),
    **dict.fromkeys(_NO.split(), "uh-uh"),
    "'cause": "because",
    "'em": "them",
    "'til": "till",
    "alright": "all right",
    "cannot": "can not",
    "gonna": "going to",
    "gotta": "got to",
    "kinda": "kind of",
    "mr": "mister",
    "ok": "okay",
    "wanna": "want to",
    "yup": "yep",
}


@cache
def _whisper() -> Any:
    from whisper_normalizer.english import EnglishTextNormalizer

    return EnglishTextNormalizer(compat="whisper")  # without the rules that the package adds to OpenAI's


def _kaldi(word: str) -> str:
    if _TAG.fullmatch(word):
        return ""
    american = _whisper().standardize_spellings.mapping
    parts = [word] if word in _KALDI_WORDS else word.split("-")
    return " ".join(_KALDI_WORDS.get(part, american.get(part, part)) for part in parts)


@lru_cache(maxsize=50_000)
def normalise(text: str, convention: Convention) -> tuple[str, ...]:
    """The words of `text` as `convention` counts them."""
    text = unicodedata.normalize("NFC", text.lower())
    if convention == "kaldi":
        text = " ".join(map(_kaldi, text.split()))
    elif convention == "whisper":
        text = _whisper()(text)
    elif convention == "cer":
        text = " ".join(text)
    return tuple(map(sys.intern, text.split()))  # a study holds millions of words, but few different ones

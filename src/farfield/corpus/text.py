"""AMI's spellings, turned into the words of CMU's dictionary."""

import re
import unicodedata
from functools import lru_cache

_BACKCHANNELS = frozenset({"mm-hmm", "uh-huh", "mm-mm", "uh-uh"})
# A spelled letter with any plural or possessive ending (the V_s of T_V_s), or else an ordinary word.
_TOKEN = re.compile(r"(?P<letter>[^\W_])_(?P<ending>'?s\b)?|(?P<word>(?:[^\W_](?!_)|')+)")


@lru_cache(maxsize=1 << 16)
def normalise(written: str) -> tuple[str, ...]:
    """The lower-case words of one `<w>` element: `T_V_s` gives `t. v.s`, `on-off` two words, punctuation none.

    As in Kaldi's AMI recipe, hesitations and truncated words stay as written and backchannels keep their hyphen.
    """
    text = unicodedata.normalize("NFC", written).strip().replace("\u2019", "'")
    text = re.sub(r"(?<=_[A-Z])$", "_", text).lower()  # L_C_D has lost its last underscore
    if (bare := text.rstrip(".,?!")) in _BACKCHANNELS:
        return (bare,)
    words = []
    for letter, ending, word in _TOKEN.findall(re.sub(r"(?<=[^\W_]{2})_", " ", text)):
        if letter:
            words.append(f"{letter}.{ending}")
        elif word.strip("'"):
            words.append(word)
    return tuple(words)

"""Which words a transcript holds, whatever its case, punctuation and noise tags. The import and the scorer share it."""

import re
import unicodedata
from typing import Literal

TextForm = Literal["words", "characters", "verbatim"]

_TAG = re.compile(
    r"\x1b\[[\d;]*m|\[[^\[\]]{0,80}\]|<(?! )[^<>]{1,80}(?<! )>|\{[^\s{}]{1,80}\}|\u3010[^\u3010\u3011]{0,80}\u3011"
)
_APOSTROPHES, _HYPHENS = "\u2019\u02bc\u00b4\uff07", "\u2010\u2011"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_PLAIN = str.maketrans(_APOSTROPHES + _HYPHENS, "'" * len(_APOSTROPHES) + "-" * len(_HYPHENS), _INVISIBLE)
_IN_SINGLE_QUOTES = re.compile(r"(?<!\w)(?:\u2018|'(?!(?:cause|em|till?|n|bout|kay|tis)\b))(\w.{0,500}?)'(?!\w)")
# Marks that part two words even without a space: East Asian ones, long dashes, and a comma that is not in a number.
_BETWEEN_WORDS = re.compile(
    r"[\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f\u201c\u201d\u2013\u2014\u2026!?;]"
    r"|--+|\.\.+|,(?!\d)|(?<!\d),"
)
_SPOKEN_MARKS = "%&#@\u00a7"  # Unicode calls them punctuation
_WORD_MARKS = "'-_"  # of 'cause, of a word that is broken of-, and of a spelled t_
_SPELLED = re.compile(r"(?:[^\W\d_]\.)+")
# Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]")


def _bare(word: str) -> str:
    """A word without the punctuation around it."""
    if word.isalnum():
        return word
    marks = "".join(c for c in set(word) if unicodedata.category(c)[0] == "P" and c not in _SPOKEN_MARKS + _WORD_MARKS)
    word = word.strip(marks).replace("\u2018", "'")
    return word if word.strip(marks + _WORD_MARKS) else ""


def tidy(text: str, form: TextForm = "words") -> str:
    """The text in lower case, without tags or punctuation around words; spelled letters (`t. v.`) keep their stops."""
    if form == "verbatim":
        return text
    text = _TAG.sub(" ", text)
    prose = not (text.islower() or text.isupper())  # in which "I." ends a sentence
    text = unicodedata.normalize("NFC", text.lower().translate(_PLAIN))
    text = _BETWEEN_WORDS.sub(" ", _IN_SINGLE_QUOTES.sub(r"\1", text))
    if form == "characters":
        text = _UNSPACED.sub(r" \g<0> ", text)
    words = (word if not prose and _SPELLED.fullmatch(word) else _bare(word) for word in text.split())
    return " ".join(filter(None, words))

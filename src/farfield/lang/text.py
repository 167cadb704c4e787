"""Reading large text files, and spelling their words as the transcripts do."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from farfield.corpus.tables import stream_lines
from farfield.lang.ngram import MARKERS

_PUNCTUATION = '.,;:!?"()\u2018\u201c\u201d\u00ab\u00bb\u00bf\u00a1\u2013\u2014\u2026'


def stream_fields(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and fields of each line that is not blank, from a plain or `.gz` file of any size."""
    return ((number, line.split()) for number, line in stream_lines(path))


def fold(word: str) -> str:
    """One form for a word, whatever its letter case and however its accents are encoded."""
    return unicodedata.normalize("NFC", word.lower())


class Spelling:
    """Gives words from other files the letter case that they have, or would have, in the transcripts."""

    def __init__(self, transcribed: Iterable[str]) -> None:
        words = sorted(word for word in transcribed if word.lower() not in MARKERS)
        self._known = {fold(word): word for word in (*words, *MARKERS)}
        self._upper = 2 * sum(word.isupper() for word in words) > len(words)

    def __call__(self, word: str) -> str:
        folded = fold(word)
        return self._known.get(folded) or (folded.upper() if self._upper else folded)

    def of_prose(self, token: str) -> str:
        """The same for running text, where punctuation clings to words. It is empty if no word is left."""
        token = token.replace("\u2019", "'")
        return self(token if fold(token) in self._known else token.strip(_PUNCTUATION))

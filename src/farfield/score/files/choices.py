"""Which words of a pair of texts count, and which of their alternatives."""

from collections.abc import Sequence
from dataclasses import dataclass

from farfield.corpus.stm import StmLine, Transcript
from farfield.corpus.wording import tidy
from farfield.errors import InputError
from farfield.score.counting.alternations import nearest_reading
from farfield.score.counting.conventions import normalise
from farfield.score.files.utterances import TextPair
from farfield.score.study import Convention

MAX_WORDS, MAX_WORDS_WITH_CHOICES = 1_000_000, 10_000  # that are aligned at once


@dataclass(frozen=True)
class Wording:
    convention: Convention
    as_written: bool

    def tidied(self, text: str) -> str:
        if self.as_written:
            return text
        words = tidy(text, "characters" if self.convention == "cer" else "words").split()
        # Another program's "U.S." is this one's "u.s.", so not even a spelled letter keeps its stop.
        return " ".join(word.rstrip(".") for word in words)

    def counted(self, text: str) -> tuple[str, ...]:
        return normalise(self.tidied(text), self.convention)


def _has_choices(lines: Sequence[StmLine]) -> bool:
    return any(isinstance(item, list) for line in lines for item in line.transcript)


def _text(lines: Sequence[StmLine]) -> str:
    return " ".join(line.text for line in lines)


def _nearest_to(other: Sequence[StmLine], lines: Sequence[StmLine], wording: Wording) -> Sequence[StmLine]:
    """`lines` with the alternatives that are nearest to `other`."""
    if not _has_choices(lines):
        return lines
    line_end: list[Transcript] = [["\n"]]  # a choice of one, which counts as no word
    joined = [item for line in lines for item in (*line.transcript, line_end)]
    *texts, _ = nearest_reading(joined, _text(other), wording.counted).split("\n")
    return [line._replace(transcript=[text]) for line, text in zip(lines, texts, strict=True)]


def with_choices_made(pair: TextPair, wording: Wording) -> TextPair:
    """The pair with the alternatives that give the fewest errors. One that is too long is refused."""
    has_choices = _has_choices(pair.lines) or _has_choices(pair.guesses)
    limit = MAX_WORDS_WITH_CHOICES if has_choices else MAX_WORDS
    for side in (pair.reference, pair.hypothesis or ""):
        if len(side) > limit and len(wording.counted(side)) > limit:
            raise InputError(
                f"{pair.where}: over {limit:,} words are to be aligned at once; divide them into utterances"
            )
    if not has_choices:
        return pair
    said, guessed = _nearest_to(pair.guesses, pair.lines, wording), pair.guesses
    if _has_choices(guessed):  # each side in turn, the reference last
        guessed = _nearest_to(said, guessed, wording)
        said = _nearest_to(guessed, pair.lines, wording)
    hypothesis = None if pair.hypothesis is None else _text(guessed)
    return pair._replace(reference=_text(said), hypothesis=hypothesis, lines=said, guesses=guessed)

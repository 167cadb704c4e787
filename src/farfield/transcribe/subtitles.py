"""Cues of at most two lines of 42 characters and 7 s."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from farfield.transcribe.breaks import cut_into_lines, split_at_pauses
from farfield.transcribe.transcript import TimedWord, Transcript, TranscriptSegment

WIDTH, LONGEST = 42, 7.0
_LONGEST_NAME = 30
_SHORTEST, _LONGEST_PAUSE = 1.0, 1.5  # seconds
_LONGEST_WORD = 20  # letters; beyond that it is a phrase in a script without spaces


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def _wrapped(parts: Sequence[str]) -> list[str]:
    """One line, or else the two that are most alike in length."""
    if len(whole := " ".join(parts)) <= WIDTH or len(parts) == 1:
        return [whole]
    pairs = ([" ".join(parts[:at]), " ".join(parts[at:])] for at in range(1, len(parts)))
    return min(pairs, key=lambda lines: max(map(len, lines)))


def _in_pieces(word: TimedWord) -> Iterator[TimedWord]:
    """A word that no cue can hold is cut, and its time with it."""
    size, seconds = len(word.text), word.end - word.start
    count = min(max(-(-size // WIDTH), int(seconds // LONGEST) + 1 if size > _LONGEST_WORD else 1), max(size, 1))
    for first, last in pairwise(size * index // count for index in range(count + 1)):
        start, end = (word.start + seconds * at / max(size, 1) for at in (first, last))
        yield replace(word, text=word.text[first:last], start=start, end=end)


def _cues_of(segment: TranscriptSegment, name: str | None) -> Iterator[Cue]:
    label = [f"{name[: _LONGEST_NAME - 1]}…:" if len(name) > _LONGEST_NAME else f"{name}:"] if name else []

    def lines(words: Sequence[TimedWord]) -> list[str]:
        return _wrapped([*label, *(word.text for word in words)])

    def fullness(words: Sequence[TimedWord]) -> float:
        shown = lines(words)
        filled = len(shown[0]) / WIDTH / 2 if len(shown) == 1 else max(map(len, shown)) / WIDTH
        return max(filled, (words[-1].end - words[0].start) / LONGEST)

    words = [piece for word in segment.words for piece in _in_pieces(word)]
    groups = [group for run in split_at_pauses(words, _LONGEST_PAUSE) for group in cut_into_lines(run, fullness)]
    if len(groups) == 1 and segment.end - segment.start <= LONGEST:
        yield Cue(segment.start, segment.end, lines(words))
    else:
        yield from (Cue(one[0].start, min(one[-1].end, one[0].start + LONGEST), lines(one)) for one in groups)


def cues(transcript: Transcript) -> list[Cue]:
    """In order of time. Cues overlap only where talkers do, and a short one stays up for a second if there is room."""
    names = transcript.shows_speakers
    found = [cue for one in transcript.segments for cue in _cues_of(one, one.speaker if names else None)]
    found.sort(key=lambda cue: cue.start)
    limits = [*(cue.start for cue in found[1:]), float("inf")]
    return [
        cue._replace(end=max(cue.end, min(cue.start + _SHORTEST, limit), cue.start + 0.001))
        for cue, limit in zip(found, limits, strict=False)
    ]

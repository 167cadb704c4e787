"""Giving the words of a file with times to the reference's segments, which may overlap each other."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Word
from farfield.score.counting.alignment import align

REACH = SAMPLE_RATE // 2  # a word that is further from every segment is not scored
_SAME_TIME = SAMPLE_RATE // 100  # files round their times


class Phrase(NamedTuple):
    """A line of a file: one word, or a turn. Times are samples."""

    speaker: str
    start: int
    end: int
    words: list[Word]


class Placed(NamedTuple):
    words: dict[str, list[Word]]  # by segment id
    outside: int  # words that lie near no segment
    by_reference: int  # words that could be in several segments, so that the reference's words decided


class _Timeline:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self._starts, self._ends = np.array([(one.start, one.end) for one in segments]).reshape(-1, 2).T

    def holders(self, phrase: Phrase) -> list[Segment]:
        """The segments that a phrase may belong to. The same times say most, then the same speaker."""
        starts, ends = self._starts, self._ends
        shared = np.minimum(ends, phrase.end) - np.maximum(starts, phrase.start)  # negative across a gap
        same = (np.abs(starts - phrase.start) <= _SAME_TIME) & (np.abs(ends - phrase.end) <= _SAME_TIME)
        inside = 2 * shared >= np.minimum(ends - starts, phrase.end - phrase.start)
        nearest = shared == max(shared.max(initial=-REACH), -REACH)
        chosen = next((mask for mask in (same, inside) if mask.any()), nearest)
        found = [self._segments[index] for index in np.flatnonzero(chosen).tolist()]
        return [one for one in found if one.speaker.casefold() == phrase.speaker.casefold()] or found


def _claim(segment: Segment, candidates: list[Word], owners: list[str | None], exact: bool) -> list[int]:
    """The indices of the free words that line up with the segment's: as the same words, or as any."""
    offered = [index for index, owner in enumerate(owners) if owner in (None, segment.id)]
    pairs = align(segment.text.lower().split(), [candidates[index].text.lower() for index in offered])
    guessed = [(said, guess) for said, guess in pairs if guess]
    return [
        index for index, (said, guess) in zip(offered, guessed, strict=True) if said == guess or (said and not exact)
    ]


def _decide(words: list[Word], holders: list[list[Segment]], segments: Sequence[Segment]) -> list[str]:
    """Each word's segment. One in doubt goes where it is right, else where it stands for a word, else to the first."""
    owners = [held[0].id if len(held) == 1 else None for held in holders]
    near = defaultdict(list)
    for index, held in enumerate(holders):
        for segment in held:
            near[segment.id].append(index)
    for exact in (True, False):
        for segment in segments:
            own = near[segment.id]
            if any(owners[index] is None for index in own):
                for place in _claim(segment, [words[index] for index in own], [owners[index] for index in own], exact):
                    owners[own[place]] = segment.id
    return [owner or held[0].id for owner, held in zip(owners, holders, strict=True)]


def place_words(phrases: Sequence[Phrase], segments: Sequence[Segment], scored: Container[str]) -> Placed:
    """The words of one recording, for those of its segments whose ids are `scored`.

    The other segments take their share only if the file has words for them, as a file of the whole corpus does.
    """
    phrases = sorted(phrases, key=lambda phrase: phrase.start)
    segments = sorted(segments, key=lambda one: (one.id not in scored, one.start, one.id))
    holders = list(map(_Timeline(segments).holders, phrases))
    if all(held[0].id in scored for held in holders if held):
        holders = [[one for one in held if one.id in scored] for held in holders]
    words = [word for phrase, held in zip(phrases, holders, strict=True) if held for word in phrase.words]
    choices = [held for phrase, held in zip(phrases, holders, strict=True) if held for _ in phrase.words]
    placed: dict[str, list[Word]] = {one.id: [] for one in segments if one.id in scored}
    for word, owner in zip(words, _decide(words, choices, segments), strict=True):
        if owner in placed:
            placed[owner].append(word)
    outside = sum(len(phrase.words) for phrase in phrases) - len(words)
    return Placed(placed, outside, sum(len(held) > 1 and held[0].id in scored for held in choices))

"""Hearing a long stretch in overlapping windows, and joining their words so that none is lost or repeated."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Hypotheses, Word

LONGEST = 30 * SAMPLE_RATE  # all that Whisper hears at once
_OVERLAP = 5 * SAMPLE_RATE
_SHORTEST_WORD = SAMPLE_RATE // 8
_SAME_TIME = SAMPLE_RATE // 2  # two windows place one word at most this far apart


def windows(segment: Segment) -> list[Segment]:
    """The segment itself or, if it is too long, overlapping pieces of equal length."""
    if (length := segment.end - segment.start) <= LONGEST:
        return [segment]
    count = -(-(length - _OVERLAP) // (LONGEST - _OVERLAP))
    starts = [segment.start + (length - _OVERLAP) * index // count for index in range(count + 1)]
    return [
        replace(segment, id=f"{segment.id}/{index}", start=starts[index], end=starts[index + 1] + _OVERLAP)
        for index in range(count)
    ]


def _middle(word: Word) -> int:
    return (word.start + word.end) // 2


def _cut(left: Sequence[Word], right: Sequence[Word], start: int, end: int) -> tuple[int, int]:
    """How many of `left` to keep and of `right` to drop, where both windows heard the samples `start` to `end`.

    Near its edge a window hears half words, so the cut is near the middle: at a word on which both agree, or else in
    the widest pause that both leave. Where one of them heard nothing there, the other's words stand.
    """
    centre, reach = (start + end) // 2, (end - start) // 4
    pairs = [
        (abs(one.end - other.end) + abs(_middle(one) - centre) // 10, i, j)
        for i, one in enumerate(left)
        for j, other in enumerate(right)
        if one.text == other.text and abs(one.end - other.end) <= _SAME_TIME and abs(_middle(one) - centre) <= reach
    ]
    if pairs:
        return min(pairs)[1:]
    if not right or _middle(right[0]) > centre + reach:
        return sum(not right or word.start < right[0].start - _SHORTEST_WORD for word in left), 0
    if not left or _middle(left[-1]) < centre - reach:
        return len(left), sum(word.end <= left[-1].end + _SHORTEST_WORD for word in right) if left else 0
    middles = sorted(middle for middle in map(_middle, [*left, *right]) if abs(middle - centre) < reach)
    before, after = max(pairwise([centre - reach, *middles, centre + reach]), key=lambda gap: gap[1] - gap[0])
    kept, dropped = (sum(2 * _middle(word) < before + after for word in words) for words in (left, right))
    return kept, dropped


def joined(segment: Segment, by_window: Hypotheses) -> list[Word] | None:
    """A segment's words, from those of its `windows`. None if all of them failed."""
    pieces = windows(segment)
    if all(by_window.get(piece.id) is None for piece in pieces):
        return None
    words, last = [], by_window.get(pieces[0].id) or []
    for before, piece in pairwise(pieces):
        following = by_window.get(piece.id) or []
        kept, dropped = _cut(last, following, piece.start, before.end)
        words += last[:kept]
        last = following[dropped:]
    words += last
    # Two windows may time the words at a cut a little differently.
    return [one._replace(end=max(one.start, min(one.end, after.start))) for one, after in pairwise(words)] + words[-1:]

"""Which pronunciations the training talkers chose and where they paused, after Chen et al. (Interspeech 2015).

Pauses are counted by pronunciation, not by word, so that the language model alone decides between homophones.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from farfield.files import read_record, write_record

FORMAT_VERSION = 1
_FILE = "usage.json"
_PRIOR_COUNT = 2.0
_LEAST_SHARE = 0.02  # test segments may be cut otherwise than training's, so nothing is all but ruled out
_HOMOPHONE_WEIGHT = 0.05  # enough to break a tie between homophones, and no more

Phones = tuple[int, ...]
EDGE: Phones = ()  # stands before a segment's first word, and after its last


class AlignedWord(NamedTuple):
    word: str
    phones: Phones
    paused: bool  # after it


class Joints(NamedTuple):
    """The costs of meeting the word before, or the word after, directly and across a pause."""

    direct: float
    paused: float


@dataclass(frozen=True)
class Usage:
    counts: dict[tuple[str, Phones], int]
    pause_rate: float
    pause_after: dict[Phones, float]  # probabilities
    before: dict[Phones, Joints]

    @cached_property
    def _commonest_homophone(self) -> dict[Phones, int]:
        most: dict[Phones, int] = {}
        for (_, phones), count in self.counts.items():
            most[phones] = max(count, most.get(phones, 0))
        return most

    def choice_costs(self, word: str, variants: Sequence[Phones]) -> list[float]:
        """The commonest variant is free, as the language model has paid for the word."""
        counts = [self.counts.get((word, phones), 0) + 1 for phones in variants]
        rivals = [self._commonest_homophone.get(phones, 0) + 1 for phones in variants]
        return [
            math.log(max(counts) / count) + _HOMOPHONE_WEIGHT * math.log(rival / count)
            for count, rival in zip(counts, rivals, strict=True)
        ]

    def entering(self, phones: Phones) -> Joints:
        return self.before.get(phones, Joints(0.0, 0.0))

    def leaving(self, phones: Phones) -> Joints:
        pause = self.pause_after.get(phones, self.pause_rate)
        return Joints(-math.log(1 - pause), -math.log(pause))

    def save(self, folder: Path) -> None:
        content = {
            "counts": [[*key, count] for key, count in self.counts.items()],
            "pause_rate": self.pause_rate,
            "joints": [[phones, pause, *self.before[phones]] for phones, pause in self.pause_after.items()],
        }
        write_record(folder / _FILE, FORMAT_VERSION, content)

    @classmethod
    def load(cls, folder: Path) -> Usage | None:
        """A model's counts; None for a model that has no such counts."""
        if not (folder / _FILE).exists():
            return None
        record = read_record(folder / _FILE, FORMAT_VERSION)
        return cls(
            {(word, tuple(phones)): count for word, phones, count in record["counts"]},
            record["pause_rate"],
            {tuple(phones): pause for phones, pause, *_ in record["joints"]},
            {tuple(phones): Joints(*costs) for phones, _, *costs in record["joints"]},
        )


def _within_bounds(share: float) -> float:
    return min(max(share, _LEAST_SHARE), 1 - _LEAST_SHARE)


def count_usage(segments: Iterable[Sequence[AlignedWord]]) -> Usage:
    """Each segment begins with an `EDGE`, which tells whether a pause comes before its first word."""
    counts: Counter[tuple[str, Phones]] = Counter()
    joints: Counter[tuple[Phones, bool, Phones]] = Counter()
    for spoken in segments:
        counts.update((word, phones) for word, phones, _ in spoken[1:])
        joints.update((one.phones, one.paused, after.phones) for one, after in pairwise([*spoken, spoken[0]]))

    leaving: defaultdict[Phones, list[float]] = defaultdict(lambda: [0, 0])  # directly, and into a pause
    for (phones, paused, _), count in joints.items():
        leaving[phones][paused] += count
    inner = [(paused, count) for (first, paused, second), count in joints.items() if first and second]
    rate = _within_bounds((sum(n for paused, n in inner if paused) + 1) / (sum(n for _, n in inner) + 2))
    pause_after = {
        phones: _within_bounds((paused + _PRIOR_COUNT * rate) / (direct + paused + _PRIOR_COUNT))
        for phones, (direct, paused) in leaving.items()
    }

    # What a word adds to the chance of a pause before it: the count, over the one that its predecessors predict.
    seen, expected = ({phones: [_PRIOR_COUNT] * 2 for phones in leaving} for _ in range(2))
    for (first, paused, second), count in joints.items():
        seen[second][paused] += count
        expected[second][False] += count * (1 - pause_after[first])
        expected[second][True] += count * pause_after[first]
    before = {
        phones: Joints(
            *(-math.log(max(a / b, _LEAST_SHARE)) for a, b in zip(seen[phones], expected[phones], strict=True))
        )
        for phones in leaving
    }
    return Usage(dict(counts), rate, pause_after, before)

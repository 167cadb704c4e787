"""Which pieces of speech are one talker's: groups are merged, the likeliest pair first, while a merge is likely.

The odds of a pair are a weighted sum of cues of voice, place and timing. A voice counts for more the longer it was
heard, so that a short remark goes by its place, and a talker who takes another's seat by voice.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from farfield.diarize.method import SpeakerCount
from farfield.diarize.places import Position, position_likeness
from farfield.diarize.segmentation import FRAME_RATE, WINDOW, Segmentation
from farfield.diarize.stretches import Stretch
from farfield.diarize.voices import unit

# Each cue's weight in the log odds, for an array and for one channel. benchmarks/diarization_weights.py fits them.
WEIGHTS = {
    "bias": (4.18, 3.76),
    "voice": (4.22, 4.99),
    "sureness": (-7.13, -7.7),
    "sure voice": (1.58, -0.97),
    "smallness": (2.15, 2.7),
    "agreement": (1.45, 0.98),
    "disagreement": (-0.52, -2.44),
    "overlap": (-4.06, -1.05),
    "place": (3.68, 0.0),
    "same place": (-1.8, 0.0),
    "recent place": (2.05, 0.0),
    "jumps": (-4.74, 0.6),
}
_AT_ONCE = 400  # new pieces; the cost grows with the square
_REMEMBERED = 20  # of each group's pieces, when more follow


@dataclass(frozen=True)
class Clue:
    """What is kept of a piece of speech."""

    stretch: Stretch
    voice: np.ndarray
    seconds: float  # from which the voice was taken
    position: Position | None


def _pair_cues(clues: Sequence[Clue], segmentation: Segmentation) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of pieces: the cues that add up over two groups, and those of which a group's best counts."""
    starts, ends = np.array([(clue.stretch.start, clue.stretch.end) for clue in clues]).T
    gaps = (np.maximum.outer(starts, starts) - np.minimum.outer(ends, ends)) / FRAME_RATE
    positions = [clue.position for clue in clues if clue.position]
    alike = position_likeness(positions).clip(0, 1) if positions else np.zeros(gaps.shape)
    agreement = np.zeros(gaps.shape)
    for i, j in np.argwhere(np.triu(gaps < WINDOW / FRAME_RATE, 1)):
        agreement[i, j] = agreement[j, i] = segmentation.agreement(clues[i].stretch, clues[j].stretch)
    seconds = (ends - starts) / FRAME_RATE
    # Nobody is in two places at once, or gets from one to another in no time.
    apart = (1 - 2.5 * alike).clip(0) * np.minimum.outer(seconds, seconds).clip(max=1)
    jumps = apart * np.exp(-gaps.clip(0) / 2)
    overlap = (-gaps - 0.2).clip(0) * (1 - alike)
    recent = alike * np.exp(-gaps.clip(0) / 15)
    added = np.array([agreement.clip(0), (-agreement).clip(0), overlap, jumps])
    return added, np.array([alike, (2.5 * alike - 1.5).clip(0), recent])


class Groups:
    """Pieces in groups. A group is known by the index of one of its pieces."""

    def __init__(self, clues: Sequence[Clue], segmentation: Segmentation, cosines: tuple[float, float]) -> None:
        """`cosines` are those of the voice model for two talkers and for one."""
        self.labels, self._cosines = np.arange(len(clues)), cosines
        self.weights = np.array(list(WEIGHTS.values()))[:, int(clues[0].position is None)]
        self._own_seconds = np.array([clue.seconds for clue in clues])
        self.seconds = self._own_seconds.copy()
        self._voices = np.array([clue.voice * clue.seconds for clue in clues])
        self._added, self._best = _pair_cues(clues, segmentation)  # the latter (cues, piece, group)
        self._matched = self._best * self.seconds[:, None]  # summed over the pieces of the first group

    def cues(self, group: int, others: np.ndarray) -> np.ndarray:
        """(others, cues), in the order of WEIGHTS."""
        own, theirs = self.seconds[group], self.seconds[others]
        smaller = np.minimum(own, theirs)
        strangers, same = self._cosines
        voice = (unit(self._voices[others]) @ unit(self._voices[group]) - strangers) / (same - strangers)
        sureness = np.sqrt(own / (own + 2) * theirs / (theirs + 2))
        agreement, disagreement, overlap, jumps = self._added[:, group, others]
        places = np.where(own <= theirs, self._matched[:, group, others], self._matched[:, others, group]) / smaller
        # Some contrary signs are bound to turn up between large groups.
        disagreement, overlap, jumps = np.log1p(np.array([disagreement, overlap, jumps]) / np.sqrt(1 + smaller / 5))
        agreement = np.log1p(agreement / np.sqrt(1 + smaller / 5))
        voices = [voice, sureness, voice * sureness**2, 1 / (1 + smaller)]
        return np.array([np.ones(len(others)), *voices, agreement, disagreement, overlap, *places, jumps]).T

    def merge(self, group: int, other: int) -> None:
        self.labels[self.labels == other] = group
        for sums in (
            self.seconds,
            self._voices,
            self._added.swapaxes(0, 1),
            self._added.T,
            self._matched.swapaxes(0, 1),
        ):
            sums[group] += sums[other]
        self._best[..., group] = np.maximum(self._best[..., group], self._best[..., other])
        for matched, best in zip(self._matched, self._best, strict=True):
            matched[:, group] = np.bincount(self.labels, self._own_seconds * best[:, group], len(self.labels))

    def settle(self, speakers: SpeakerCount) -> None:
        """Merge while that is likely, or there are too many."""
        odds = np.full((len(self.labels),) * 2, -np.inf)

        def judge(group: int) -> None:
            others = np.setdiff1d(self.labels, group)
            odds[group, others] = odds[others, group] = self.cues(group, others) @ self.weights

        for group in (groups := np.unique(self.labels)):
            judge(group)
        for count in range(len(groups), speakers.least, -1):
            group, other = divmod(int(odds.argmax()), len(odds))
            if odds[group, other] < 0 and count <= (speakers.most or count):
                break
            self.merge(group, other)
            odds[other] = odds[:, other] = -np.inf
            judge(group)


def name_pieces(
    clues: Iterable[Clue], segmentation: Segmentation, cosines: tuple[float, float], speakers: SpeakerCount
) -> list[list[Stretch]]:
    """Each talker's stretches. Of earlier pieces, only each group's longest are compared with later ones."""
    known: list[tuple[list[Clue], list[Stretch]]] = []
    waiting = iter(clues)
    batch = list(islice(waiting, _AT_ONCE))
    while batch:
        known += [([clue], [clue.stretch]) for clue in batch]
        batch = list(islice(waiting, _AT_ONCE))
        groups = Groups([clue for own, _ in known for clue in own], segmentation, cosines)
        firsts = np.cumsum([0] + [len(own) for own, _ in known])[:-1]
        for first, (own, _) in zip(firsts, known, strict=True):
            for index in range(first + 1, first + len(own)):
                groups.merge(first, index)
        groups.settle(SpeakerCount() if batch else speakers)
        merged: dict[int, tuple[list[Clue], list[Stretch]]] = {}
        for label, (own, stretches) in zip(groups.labels[firsts], known, strict=True):
            target = merged.setdefault(label, ([], []))
            target[0].extend(own)
            target[1].extend(stretches)
        known = [(_memorable(own), stretches) for own, stretches in merged.values()]
    return [stretches for _, stretches in known]


def _memorable(clues: list[Clue]) -> list[Clue]:
    """The longest, which tell the voice, and the latest, which tell the place."""
    clues = sorted(clues, key=lambda clue: clue.stretch.start)
    latest = _REMEMBERED // 4
    return sorted(clues[:-latest], key=lambda clue: -clue.seconds)[: _REMEMBERED - latest] + clues[-latest:]

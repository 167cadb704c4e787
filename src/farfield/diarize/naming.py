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
from farfield.diarize.voices import VoiceScale, unit

# Each cue's weight in the log odds, for an array and for one channel. benchmarks/diarization_weights.py fits them.
WEIGHTS = {
    "bias": (-2.61, -4.84),
    "voice": (9.92, 6.49),
    "sureness": (-2.45, 5.79),
    "great sureness": (-3.79, -9.62),
    "smallness": (-1.97, 0.83),
    "agreement on little": (4.00, 5.20),
    "overlap": (-4.10, -0.59),
    "place": (3.35, 0.00),
    "same place": (-0.78, 0.00),
    "recent place": (0.52, 0.00),
    "roaming": (3.02, 0.00),
    "alternation": (-3.81, 0.00),
}
_LEAST_ODDS = (-1.5, -2.5)  # likewise; a meeting has fewer talkers than its pairs, taken one by one, would suggest
_PLAIN_ODDS, _PLACE_FIRST = 2, 20  # of plainly right merges, those within one place come first
_LEAST_SHARE, _LEAST_SECONDS = 0.15, (0.8, 1.5)  # a talker among others has this share of the speech, within these
_AT_ONCE = 400  # new pieces; the cost grows with the square
_REMEMBERED = 20  # of each group's pieces, when more follow


@dataclass(frozen=True)
class Clue:
    """What is kept of a piece of speech."""

    stretch: Stretch
    voice: np.ndarray
    seconds: float  # from which the voice was taken
    position: Position | None


def _agreements(clues: Sequence[Clue], gaps: np.ndarray, segmentation: Segmentation) -> np.ndarray:
    agreement = np.zeros(gaps.shape)
    for i, j in np.argwhere(np.triu(gaps < WINDOW / FRAME_RATE, 1)):
        agreement[i, j] = agreement[j, i] = segmentation.agreement(clues[i].stretch, clues[j].stretch)
    return agreement


class Groups:
    """Pieces in groups. A group is known by the index of one of its pieces."""

    def __init__(self, clues: Sequence[Clue], segmentation: Segmentation, scale: VoiceScale) -> None:
        self.labels, self._scale = np.arange(len(clues)), scale
        column = int(clues[0].position is None)
        self._weights, self._least_odds = np.array(list(WEIGHTS.values()))[:, column], _LEAST_ODDS[column]
        self._own_seconds = np.array([clue.seconds for clue in clues])
        self.seconds = self._own_seconds.copy()
        voices = scale.centred(np.array([clue.voice for clue in clues]), self.seconds)
        self._voices = voices * self.seconds[:, None]

        starts, ends = np.array([(clue.stretch.start, clue.stretch.end) for clue in clues]).T / FRAME_RATE
        gaps = np.maximum.outer(starts, starts) - np.minimum.outer(ends, ends)
        positions = [clue.position for clue in clues if clue.position]
        alike = position_likeness(positions).clip(0, 1) if positions else np.zeros(gaps.shape)
        agreement = _agreements(clues, gaps, segmentation)
        # A piece from a place that no other shares is of someone on the move, so its place says little.
        nearest = (alike * (1 - np.eye(len(clues)))).max(1)
        self._roaming = self.seconds * (1 - nearest) * bool(positions)
        at_once = (-gaps - 0.3).clip(0)
        # Cues that add up over the pairs of pieces of two groups.
        self._added = np.array([agreement.clip(0) * (at_once == 0), at_once * (1 - alike)])
        # Cues (cues, piece, group) of which a group's best counts, and their sums over the pieces of another group.
        self._best = np.array([alike, (2.5 * alike - 1.5).clip(0), alike * np.exp(-gaps.clip(0) / 15)])
        self._matched = self._best * self.seconds[:, None]
        self._in_time = np.argsort(starts, kind="stable")
        # How much it counts that one piece follows another: less for a scrap, and after a long time.
        handovers = np.minimum.outer(ends - starts, ends - starts).clip(max=1) * np.exp(-gaps.clip(0) / 60)
        self._handovers = handovers[np.ix_(self._in_time, self._in_time)]

    def _alternations(self, group: int) -> np.ndarray:
        """For each group, how often the floor passes between it and `group`, were there no others."""
        labels, count = self.labels[self._in_time], len(self.labels)
        grouped = np.argsort(labels, kind="stable")
        linked = labels[grouped[:-1]] == labels[grouped[1:]]
        earlier, later = grouped[:-1][linked], grouped[1:][linked]
        previous, following = np.full(count, -1), np.full(count, count)  # each piece's neighbours in its own group
        previous[later], following[earlier] = earlier, later
        pieces, own = np.arange(count), np.r_[-1, np.flatnonzero(labels == group), count]
        at = np.searchsorted(own, pieces)
        before, after = own[at - 1], own[at]  # and in `group`
        taken = (before > previous) * self._handovers[pieces, before]
        given = (after < following) * self._handovers[pieces, after % count]
        return np.bincount(labels, taken + given, count)

    def cues(self, group: int, others: np.ndarray) -> dict[str, np.ndarray]:
        """Each of WEIGHTS, for `group` with each of `others`."""
        own, theirs = self.seconds[group], self.seconds[others]
        smaller = np.minimum(own, theirs)
        sureness = np.sqrt(own / (own + 2) * theirs / (theirs + 2))
        # Some signs either way are bound to turn up between large groups.
        agreement, overlap = np.log1p(self._added[:, group, others] / np.sqrt(1 + smaller / 5))
        matched = np.where(own <= theirs, self._matched[:, group, others], self._matched[:, others, group])
        place, same_place, recent_place = matched / smaller
        roaming = np.where(own <= theirs, self._roaming[group], self._roaming[others]) / smaller
        # A talker may change seats, but does not go to and fro between two as two talkers do.
        returns = np.log1p((self._alternations(group)[others] - 1.5).clip(0))
        return {
            "bias": np.ones(len(others)),
            "voice": self._scale.likeness(unit(self._voices[others]) @ unit(self._voices[group])),
            "sureness": sureness,
            "great sureness": sureness**3,
            "smallness": 1 / (1 + smaller),
            "agreement on little": agreement * np.exp(-smaller / 3),
            "overlap": overlap,
            "place": place,
            "same place": same_place,
            "recent place": recent_place,
            "roaming": roaming,
            "alternation": returns * (1 - place - roaming).clip(0),
        }

    def merge(self, group: int, other: int) -> None:
        self.labels[self.labels == other] = group
        by_rows = self._added.swapaxes(0, 1), self._added.T, self._matched.swapaxes(0, 1)
        for sums in (self.seconds, self._roaming, self._voices, *by_rows):
            sums[group] += sums[other]
        self._best[..., group] = np.maximum(self._best[..., group], self._best[..., other])
        for matched, best in zip(self._matched, self._best, strict=True):
            matched[:, group] = np.bincount(self.labels, self._own_seconds * best[:, group], len(self.labels))

    def settle(self, speakers: SpeakerCount) -> None:
        """Merge while that is likely, there are too many, or a group is too small to be a talker."""
        merits = np.full((len(self.labels),) * 2, -np.inf)

        def judge(group: int) -> None:
            others = np.setdiff1d(self.labels, group)
            cues = self.cues(group, others)
            odds = self._weights @ np.array([cues[name] for name in WEIGHTS])
            merits[group, others] = merits[others, group] = odds + _PLACE_FIRST * cues["place"] * (odds > _PLAIN_ODDS)

        for group in (groups := np.unique(self.labels)):
            judge(group)
        for count in range(len(groups), speakers.least, -1):
            group, other = divmod(int(merits.argmax()), len(merits))
            smallest = min(np.unique(self.labels), key=self.seconds.__getitem__)
            if merits[group, other] < self._least_odds:
                if self.seconds[smallest] < np.clip(_LEAST_SHARE * self._own_seconds.sum(), *_LEAST_SECONDS):
                    group, other = int(merits[smallest].argmax()), smallest
                elif count <= (speakers.most or count):
                    break
            self.merge(group, other)
            merits[other] = merits[:, other] = -np.inf
            judge(group)


def name_pieces(
    clues: Iterable[Clue], segmentation: Segmentation, scale: VoiceScale, speakers: SpeakerCount
) -> list[list[Stretch]]:
    """Each talker's stretches. Of earlier pieces, only each group's longest are compared with later ones."""
    known: list[tuple[list[Clue], list[Stretch]]] = []
    waiting = iter(clues)
    batch = list(islice(waiting, _AT_ONCE))
    while batch:
        known += [([clue], [clue.stretch]) for clue in batch]
        batch = list(islice(waiting, _AT_ONCE))
        groups = Groups([clue for own, _ in known for clue in own], segmentation, scale)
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

"""Groups of pieces of speech, and the odds that two groups are one talker's.

The odds are a weighted sum of cues of voice, place and timing. A voice counts for more the longer it was
heard, so that a short remark goes by its place, and a talker who takes another's seat by voice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farfield.diarize.places import Position, position_likeness
from farfield.diarize.segmentation import FRAME_RATE, WINDOW, Windows
from farfield.diarize.stretches import Stretch
from farfield.diarize.voices import VoiceScale, unit

# Each cue's weight in the log odds, for an array and for one channel. benchmarks/diarization_weights.py fits them.
WEIGHTS = {
    "bias": (-1.68, -0.68),
    "voice": (5.40, 4.11),
    "sure voice": (6.13, 4.68),
    "rival": (-3.12, -3.11),
    "sureness": (0.30, -1.92),
    "great sureness": (-9.99, -11.17),
    "smallness": (-3.45, -0.19),
    "agreement on little": (4.00, 4.00),
    "overlap": (-1.54, -0.69),
    "place": (6.68, 0.00),
    "sure place": (-5.24, 0.00),
    "recent place": (1.23, 0.00),
    "roaming": (-0.61, 0.00),
    "either roams": (5.54, 0.00),
    "alternation": (-4.19, 0.00),
}
_RIVAL_SECONDS = 2  # of a third group, whose voice may suit a group better than its partner's does


@dataclass(frozen=True)
class Clue:
    """What is kept of a piece of speech."""

    stretch: Stretch
    voice: np.ndarray
    seconds: float  # from which the voice was taken
    position: Position | None


def _agreements(clues: Sequence[Clue], gaps: np.ndarray, windows: Windows) -> np.ndarray:
    agreement = np.zeros(gaps.shape)
    for i, j in np.argwhere(np.triu(gaps < WINDOW / FRAME_RATE, 1)):
        agreement[i, j] = agreement[j, i] = windows.agreement(clues[i].stretch, clues[j].stretch)
    return agreement


class Groups:
    """Pieces in groups. A group is known by the index of one of its pieces."""

    def __init__(self, clues: Sequence[Clue], windows: Windows, scale: VoiceScale) -> None:
        self.labels, self._scale = np.arange(len(clues)), scale
        self.has_places = clues[0].position is not None
        self._weights = np.array(list(WEIGHTS.values()))[:, int(not self.has_places)]
        self.piece_seconds = np.array([clue.seconds for clue in clues])
        self.seconds = self.piece_seconds.copy()

        starts, ends = np.array([(clue.stretch.start, clue.stretch.end) for clue in clues]).T / FRAME_RATE
        gaps = np.maximum.outer(starts, starts) - np.minimum.outer(ends, ends)
        positions = [clue.position for clue in clues if clue.position]
        self.alike = alike = position_likeness(positions).clip(0, 1) if positions else np.zeros(gaps.shape)
        agreement = _agreements(clues, gaps, windows)
        # A piece from a place that no other shares is of someone on the move, so its place says little.
        nearest = (alike * (1 - np.eye(len(clues)))).max(1)
        self._roaming = self.seconds * (1 - nearest) * bool(positions)
        at_once = (-gaps - 0.3).clip(0)
        # Cues that add up over the pairs of pieces of two groups.
        self._added = np.array([agreement.clip(0) * (at_once == 0), at_once * (1 - alike)])
        # A voice is told less well from under another.
        self.piece_clear = self.seconds * (1 - 0.7 * (self._added[1].sum(1) / (ends - starts)).clip(max=1))
        self._clear = self.piece_clear.copy()
        voices = scale.centred(np.array([clue.voice for clue in clues]), self.seconds)
        self._voices, self._voice_likeness = voices * self._clear[:, None], scale.likeness(voices @ voices.T)
        # Cues (cues, piece, group) of which a group's best counts, and their sums over the pieces of another group.
        self._best = np.array([alike, alike * np.exp(-gaps.clip(0) / 15)])
        self._matched = self._best * self.seconds[:, None]
        self._in_time = np.argsort(starts, kind="stable")
        # How much it counts that one piece follows another: less for a scrap, and after a long time.
        handovers = np.minimum.outer(ends - starts, ends - starts).clip(max=1) * np.exp(-gaps.clip(0) / 60)
        self._handovers = handovers[np.ix_(self._in_time, self._in_time)]

    def alternations(self, group: int) -> np.ndarray:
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

    def _rivals(self, group: int, others: np.ndarray) -> np.ndarray:
        """For `group` with each of `others`, how like the smaller one's voice is to that of any third group."""
        thirds = np.setdiff1d(self.labels, group)
        thirds = thirds[self.seconds[thirds] > _RIVAL_SECONDS]
        smaller = np.where(self.seconds[group] < self.seconds[others], group, others)
        return self._voice_likeness[np.ix_(smaller, thirds)].max(1, where=others[:, None] != thirds, initial=0)

    def cues(self, group: int, others: np.ndarray) -> dict[str, np.ndarray]:
        """Each of WEIGHTS, for `group` with each of `others`."""
        own, theirs = self.seconds[group], self.seconds[others]
        smaller = np.minimum(own, theirs)
        known = self._clear / (self._clear + 2)
        sureness, voice = np.sqrt(known[group] * known[others]), self._voice_likeness[group, others]
        # Some signs either way are bound to turn up between large groups.
        agreement, overlap = np.log1p(self._added[:, group, others] / np.sqrt(1 + smaller / 5))
        matched = np.where(own <= theirs, self._matched[:, group, others], self._matched[:, others, group])
        place, recent_place = matched / smaller
        roams = self._roaming / self.seconds
        roaming = np.where(own <= theirs, roams[group], roams[others])
        # A talker may change seats, but does not go to and fro between two as two talkers do.
        returns = np.log1p((self.alternations(group)[others] - 1.5).clip(0))
        return {
            "bias": np.ones(len(others)),
            "voice": voice,
            "sure voice": voice * sureness,
            "rival": (self._rivals(group, others) - voice).clip(0),
            "sureness": sureness,
            "great sureness": sureness**3,
            "smallness": 1 / (1 + smaller),
            "agreement on little": agreement * np.exp(-smaller / 3),
            "overlap": overlap,
            "place": place,
            "sure place": place * sureness,
            "recent place": recent_place,
            "roaming": roaming,
            "either roams": np.maximum(roams[group], roams[others]) * (1 - place),
            "alternation": returns * (1 - place - roaming).clip(0),
        }

    def odds(self, cues: dict[str, np.ndarray]) -> np.ndarray:
        """Their logarithms."""
        return self._weights @ np.array([cues[name] for name in WEIGHTS])

    def merge(self, group: int, other: int) -> None:
        self.labels[self.labels == other] = group
        by_rows = self._added.swapaxes(0, 1), self._added.T, self._matched.swapaxes(0, 1)
        for sums in (self.seconds, self._clear, self._roaming, self._voices, *by_rows):
            sums[group] += sums[other]
        cosines = unit(self._voices) @ unit(self._voices[group])
        self._voice_likeness[group] = self._voice_likeness[:, group] = self._scale.likeness(cosines)
        self._best[..., group] = np.maximum(self._best[..., group], self._best[..., other])
        for matched, best in zip(self._matched, self._best, strict=True):
            matched[:, group] = np.bincount(self.labels, self.piece_seconds * best[:, group], len(self.labels))

    def gather(self, labels: np.ndarray) -> None:
        """Merge the pieces, which are still single, that have the same label. Those labelled -1 stay single."""
        firsts: dict[int, int] = {}
        for piece in np.flatnonzero(labels >= 0).tolist():
            if (first := firsts.setdefault(labels[piece], piece)) != piece:
                self.merge(first, piece)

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
_LEAST_ODDS = (-1.7, -2.5)  # likewise; a meeting has fewer talkers than its pairs, taken one by one, would suggest
_PLAIN_ODDS, _PLACE_FIRST = 2, 20  # of plainly right merges, those within one place come first
_LEAST_SHARE, _LEAST_SECONDS = 0.15, (0.8, 1.5)  # a talker among others has this share of the speech, within these
_CAUTION, _LARGE_SECONDS = 1.3, 14  # so much more is asked where both groups are large enough to be talkers
_SCRAPS, _SCRAP_SECONDS, _SCRAPS_SHARE = 3, 1, 0.1  # so many pieces, so short, and together at most this of the speech
_SCATTERED = 0.18  # of their seconds, from places that no other piece shares
_RIVAL_SECONDS = 2  # of a third group, whose voice may suit a group better than its partner's does
_FEW = 16  # groups, all of which are judged again after a merge, since it changes their rivals
_AT_ONCE = 400  # new pieces; the cost grows with the square
_REMEMBERED = 20  # of each group's pieces, when more follow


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
        column = int(clues[0].position is None)
        self._weights, self._least_odds = np.array(list(WEIGHTS.values()))[:, column], _LEAST_ODDS[column]
        self._own_seconds = np.array([clue.seconds for clue in clues])
        self.seconds = self._own_seconds.copy()

        starts, ends = np.array([(clue.stretch.start, clue.stretch.end) for clue in clues]).T / FRAME_RATE
        gaps = np.maximum.outer(starts, starts) - np.minimum.outer(ends, ends)
        positions = [clue.position for clue in clues if clue.position]
        alike = position_likeness(positions).clip(0, 1) if positions else np.zeros(gaps.shape)
        agreement = _agreements(clues, gaps, windows)
        # A piece from a place that no other shares is of someone on the move, so its place says little.
        nearest = (alike * (1 - np.eye(len(clues)))).max(1)
        self._roaming = self.seconds * (1 - nearest) * bool(positions)
        at_once = (-gaps - 0.3).clip(0)
        # Cues that add up over the pairs of pieces of two groups.
        self._added = np.array([agreement.clip(0) * (at_once == 0), at_once * (1 - alike)])
        # A voice is told less well from under another.
        self._own_clear = self.seconds * (1 - 0.7 * (self._added[1].sum(1) / (ends - starts)).clip(max=1))
        self._clear = self._own_clear.copy()
        voices = scale.centred(np.array([clue.voice for clue in clues]), self.seconds)
        self._voices, self._voice_likeness = voices * self._clear[:, None], scale.likeness(voices @ voices.T)
        # Cues (cues, piece, group) of which a group's best counts, and their sums over the pieces of another group.
        self._best = np.array([alike, alike * np.exp(-gaps.clip(0) / 15)])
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
        returns = np.log1p((self._alternations(group)[others] - 1.5).clip(0))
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

    def merge(self, group: int, other: int) -> None:
        self.labels[self.labels == other] = group
        by_rows = self._added.swapaxes(0, 1), self._added.T, self._matched.swapaxes(0, 1)
        for sums in (self.seconds, self._clear, self._roaming, self._voices, *by_rows):
            sums[group] += sums[other]
        cosines = unit(self._voices) @ unit(self._voices[group])
        self._voice_likeness[group] = self._voice_likeness[:, group] = self._scale.likeness(cosines)
        self._best[..., group] = np.maximum(self._best[..., group], self._best[..., other])
        for matched, best in zip(self._matched, self._best, strict=True):
            matched[:, group] = np.bincount(self.labels, self._own_seconds * best[:, group], len(self.labels))

    def _is_slight(self, group: int) -> bool:
        """Too little for a talker, or scraps from all over the room, which are alike only in being unclear."""
        seconds, speech = self.seconds[group], self._own_seconds.sum()
        if seconds < np.clip(_LEAST_SHARE * speech, *_LEAST_SECONDS):
            return True
        clear = self._own_clear[self.labels == group]
        scraps = len(clear) >= _SCRAPS and (clear - _SCRAP_SECONDS).clip(0).sum() < _SCRAP_SECONDS
        return scraps and self._roaming[group] > _SCATTERED * seconds and seconds < _SCRAPS_SHARE * speech

    def settle(self, speakers: SpeakerCount) -> None:
        """Merge while that is likely, there are too many, or a group is too slight to be a talker."""
        merits = np.full((len(self.labels),) * 2, -np.inf)

        def judge(group: int) -> None:
            others = np.setdiff1d(self.labels, group)
            cues = self.cues(group, others)
            odds = self._weights @ np.array([cues[name] for name in WEIGHTS])
            odds += _PLACE_FIRST * cues["place"] * (odds > _PLAIN_ODDS)
            size = (np.minimum(self.seconds[group], self.seconds[others]) / _LARGE_SECONDS).clip(max=1)
            merits[group, others] = merits[others, group] = odds - _CAUTION * size**2

        for group in (groups := np.unique(self.labels)):
            judge(group)
        for count in range(len(groups), speakers.least, -1):
            group, other = divmod(int(merits.argmax()), len(merits))
            if merits[group, other] < self._least_odds:
                if slight := [one for one in np.unique(self.labels) if self._is_slight(one)]:
                    other = min(slight, key=self.seconds.__getitem__)
                    group = int(merits[other].argmax())
                elif count <= (speakers.most or count):
                    break
            self.merge(group, other)
            merits[other] = merits[:, other] = -np.inf
            for stale in np.unique(self.labels) if count <= _FEW else [group]:
                judge(stale)


def name_pieces(
    clues: Iterable[Clue], windows: Windows, scale: VoiceScale, speakers: SpeakerCount
) -> list[list[Stretch]]:
    """Each talker's stretches. Of earlier pieces, only each group's longest are compared with later ones."""
    known: list[tuple[list[Clue], list[Stretch]]] = []
    waiting = iter(clues)
    batch = list(islice(waiting, _AT_ONCE))
    while batch:
        known += [([clue], [clue.stretch]) for clue in batch]
        batch = list(islice(waiting, _AT_ONCE))
        groups = Groups([clue for own, _ in known for clue in own], windows, scale)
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

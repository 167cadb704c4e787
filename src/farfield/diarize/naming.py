"""Which pieces of speech are one talker's.

Groups are merged, the likeliest pair first, while a merge is likely. Then each piece is judged again, against whole
talkers.
"""

from collections.abc import Iterable
from copy import deepcopy
from itertools import islice
from typing import NamedTuple

import numpy as np

from farfield.diarize.groups import Clue, Groups
from farfield.diarize.method import SpeakerCount
from farfield.diarize.segmentation import Windows
from farfield.diarize.stretches import Stretch
from farfield.diarize.voices import VoiceScale


class _Bounds(NamedTuple):
    least_odds: float  # a meeting has fewer talkers than its pairs, taken one by one, would suggest
    # The weights come from short meetings, and ask too much of groups that hold minutes. Those of two talkers differ
    # plainly, whereas one talker sounds a little different near the microphones and far off.
    lenience: float
    long_seconds: tuple[float, float]  # of the smaller group, over which the lenience sets in


_WITH_PLACES, _BY_VOICE_ALONE = _Bounds(-1.7, 5, (14, 60)), _Bounds(-2.5, 2.5, (14, 40))
_LIKE_VOICES = 0.6, 0.7  # the likeness over which it sets in; talkers who all walk give no sign but their voices
_MANY_TURNS = 12, 24  # it ends as two groups pass the floor so often, which is how like voices give themselves away
_PLAIN_ODDS, _PLACE_FIRST = 2, 20  # of plainly right merges, those within one place come first
_LEAST_SHARE, _LEAST_SECONDS = 0.15, (0.8, 1.5)  # a talker among others has this share of the speech, within these
_CAUTION, _LARGE_SECONDS = 1.3, 14  # so much more is asked where both groups are large enough to be talkers
_SCRAPS, _SCRAP_SECONDS, _SCRAPS_SHARE = 3, 1, 0.1  # so many pieces, so short, and together at most this of the speech
_BEYOND_SCRAPS = 0.18  # of such a group's seconds; a talker's pieces outlast scraps by over a quarter
_ONE_PLACE = 0.6  # the least mean likeness of a seated talker's scraps
_FEW = 16  # groups, all of which are judged again after a merge, since it changes their rivals
_ROUNDS = 3  # pieces are judged again in so many rounds, so that their neighbours stay in their groups meanwhile
_AT_ONCE = 400  # new pieces; the cost grows with the square
_REMEMBERED = 20  # of each group's pieces, when more follow


def _is_slight(groups: Groups, group: int) -> bool:
    """Too little for a talker, or scraps from all over the room, which are alike only in being unclear."""
    seconds, speech = groups.seconds[group], groups.piece_seconds.sum()
    if seconds < np.clip(_LEAST_SHARE * speech, *_LEAST_SECONDS):
        return True
    own = np.flatnonzero(groups.labels == group)
    if len(own) < _SCRAPS or seconds >= _SCRAPS_SHARE * speech:
        return False
    beyond_scraps = (groups.piece_clear[own] - _SCRAP_SECONDS).clip(0).sum()
    pairs = np.triu(np.outer(groups.piece_seconds[own], groups.piece_seconds[own]), 1)
    likeness = np.average(groups.alike[np.ix_(own, own)], weights=pairs)
    return beyond_scraps < max(_SCRAP_SECONDS, _BEYOND_SCRAPS * seconds) and likeness < _ONE_PLACE


def _settle(groups: Groups, speakers: SpeakerCount) -> None:
    """Merge while that is likely, there are too many, or a group is too slight to be a talker."""
    bounds = _WITH_PLACES if groups.has_places else _BY_VOICE_ALONE
    merits = np.full((len(groups.labels),) * 2, -np.inf)

    def judge(group: int) -> None:
        others = np.setdiff1d(groups.labels, group)
        odds = groups.odds(cues := groups.cues(group, others))
        odds += _PLACE_FIRST * cues["place"] * (odds > _PLAIN_ODDS)
        smaller = np.minimum(groups.seconds[group], groups.seconds[others])
        odds -= _CAUTION * (smaller / _LARGE_SECONDS).clip(max=1) ** 2
        lenience = np.interp(smaller, bounds.long_seconds, (0, bounds.lenience))
        lenience *= np.interp(cues["voice"], _LIKE_VOICES, (0, 1))
        odds += lenience * np.interp(groups.alternations(group)[others], _MANY_TURNS, (1, 0))
        merits[group, others] = merits[others, group] = odds

    for group in (first_groups := np.unique(groups.labels)):
        judge(group)
    for count in range(len(first_groups), speakers.least, -1):
        group, other = divmod(int(merits.argmax()), len(merits))
        if merits[group, other] < bounds.least_odds:
            if slight := [one for one in np.unique(groups.labels) if _is_slight(groups, one)]:
                other = min(slight, key=groups.seconds.__getitem__)
                group = int(merits[other].argmax())
            elif count <= (speakers.most or count):
                break
        groups.merge(group, other)
        merits[other] = merits[:, other] = -np.inf
        for stale in np.unique(groups.labels) if count <= _FEW else [group]:
            judge(stale)


def _judged_again(singles: Groups, labels: np.ndarray, first_new: int) -> np.ndarray:
    """Each new piece goes to the talker whom it suits best. It was merged when little was known of any."""
    labels, pieces = labels.copy(), np.arange(len(labels))
    # A talker's longest piece stays, and with it the count.
    longest = [np.where(labels == label, singles.piece_seconds, -1).argmax() for label in np.unique(labels)]
    for share in range(_ROUNDS):
        loose = (pieces % _ROUNDS == share) & (pieces >= first_new) & ~np.isin(pieces, longest)
        (groups := deepcopy(singles)).gather(np.where(loose, -1, labels))
        talkers = groups.labels[longest]
        for piece in pieces[loose]:
            labels[piece] = labels[talkers[groups.odds(groups.cues(piece, talkers)).argmax()]]
    return labels


def name_pieces(
    clues: Iterable[Clue], windows: Windows, scale: VoiceScale, speakers: SpeakerCount
) -> list[list[Stretch]]:
    """Each talker's stretches. Of earlier pieces, only a few of each talker's are compared with later ones."""
    known: list[tuple[list[Clue], list[Stretch]]] = []
    waiting = iter(clues)
    batch = list(islice(waiting, _AT_ONCE))
    while batch:
        first_new = sum(len(own) for own, _ in known)
        known += [([clue], [clue.stretch]) for clue in batch]
        batch = list(islice(waiting, _AT_ONCE))
        sizes = [len(own) for own, _ in known]
        singles = Groups([clue for own, _ in known for clue in own], windows, scale)
        (groups := deepcopy(singles)).gather(np.repeat(np.arange(len(known)), sizes))
        _settle(groups, SpeakerCount() if batch else speakers)
        labels = _judged_again(singles, groups.labels, first_new)
        merged: dict[int, tuple[list[Clue], list[Stretch]]] = {}
        for label, (own, stretches) in zip(labels[np.cumsum(sizes) - 1], known, strict=True):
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

"""What standing or moving costs: the WER on one kind of speech against that on another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from farfield.corpus.manifests import ALL, CLASSES, UNLABELLED
from farfield.frontend.movement import MOVING, STILL
from farfield.score.statistics.bootstrap import Rate
from farfield.score.statistics.breakdowns import Contrast, contrast, length_bins, match
from farfield.score.statistics.comparisons import standings
from farfield.score.statistics.scored import ScoredSet

STANDING, SITTING = "standing", "sitting"
PLAIN, MATCHED, BEYOND_HEADSET = "plain", "matched", "beyond_headset"
MAX_OWN_CLASSES = 6  # that are set against their base


@dataclass(frozen=True)
class ClassGap:
    other: str
    base: str
    contrasts: dict[str, Contrast]  # the plain one, and those with a rival explanation taken out
    annotated_only: bool  # whether speakers without annotated head gestures were left out

    @property
    def of_movement(self) -> bool:
        return self.other == STANDING or self.other.startswith(MOVING)


class _Sides(NamedTuple):
    other: str
    base: str
    members: list[np.ndarray]  # of the base and of the other
    held_equal: np.ndarray | bool = False  # what is matched besides length
    annotated_only: bool = False


def _papers_sides(scored: ScoredSet) -> Iterator[_Sides]:
    nothing = np.zeros(len(scored.segments), bool)
    sit_still, sit_moving, stand_still, stand_moving = (
        scored.classes[name].weights if name in scored.classes else nothing for name in CLASSES
    )
    sitting, standing = sit_still | sit_moving, stand_still | stand_moving
    still, moving = sit_still | stand_still, sit_moving | stand_moving
    yield _Sides(STANDING, SITTING, [sitting, standing], moving)
    # Where nobody looked for a speaker's head gestures, H- does not mean still.
    annotated = scored.column("head_annotated")
    if annotated.any() and not annotated[still | moving].all():
        yield _Sides(MOVING, STILL, [still & annotated, moving & annotated], standing, annotated_only=True)
    else:
        yield _Sides(MOVING, STILL, [still, moving], standing)


def _own_sides(scored: ScoredSet) -> Iterator[_Sides]:
    """Each of a user's classes against `still`, or else the largest. STM labels may share speech, and are then not."""
    classes = {name: group for name, group in scored.classes.items() if name not in (ALL, UNLABELLED)}
    names = sorted(classes, key=lambda name: (not name.startswith(STILL), -classes[name].words))
    pairs = [
        _Sides(other, base, [classes[base].weights, classes[other].weights])
        for i, base in enumerate(names[:MAX_OWN_CLASSES])
        for other in names[i + 1 :]
        if not (classes[base].weights & classes[other].weights).any()
    ]
    yield from [sides for sides in pairs if sides.base == pairs[0].base][:MAX_OWN_CLASSES]


def _beyond_headset(scored: ScoredSet, plain: Contrast, headset: int) -> Contrast:
    """Each row's gap less the headset's, on which it is the words that differ and not the way to the microphone."""
    base, other = scored.rate(plain.base.weights), scored.rate(plain.other.weights)
    difference = scored.estimate(
        Rate(other.errors - other.errors[:, [headset]], other.words),
        Rate(base.errors[:, [headset]] - base.errors, base.words),
    )
    return Contrast(plain.base, plain.other, difference)


def class_gaps(scored: ScoredSet) -> list[ClassGap]:
    headset, gaps = standings(scored).headset, []
    for sides in _papers_sides(scored) if scored.classes.keys() & set(CLASSES) else _own_sides(scored):
        if not all(scored.words[inside].any() for inside in sides.members):
            continue
        contrasts = {PLAIN: contrast(scored, *sides.members)}
        strata = 2 * length_bins(scored) + sides.held_equal
        if np.ptp(strata):
            contrasts[MATCHED] = contrast(scored, *match(scored.words, strata, sides.members))
        if headset is not None:
            contrasts[BEYOND_HEADSET] = _beyond_headset(scored, contrasts[PLAIN], headset)
        gaps.append(ClassGap(sides.other, sides.base, contrasts, sides.annotated_only))
    return gaps

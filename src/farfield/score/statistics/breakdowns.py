"""WER by kind of speech, and class figures with the effects of length and site taken out."""

from dataclasses import dataclass

import numpy as np

from farfield.corpus.manifests import CLASSES, UNLABELLED
from farfield.score.statistics.bootstrap import Estimate, Rate
from farfield.score.statistics.scored import ALL, Group, ScoredSet

LENGTH_EDGES = (1, 2, 4, 8)  # seconds
LENGTHS = ("under 1 s", "1-2 s", "2-4 s", "4-8 s", "8 s and over")
OVERLAP_EDGES = (0, 0.25, 0.5, 0.75)
OVERLAPS = ("none", "up to 25 %", "25-50 %", "50-75 %", "over 75 %")


@dataclass(frozen=True)
class Contrast:
    """The WER on one kind of speech less that on the kind which is its base, for each row."""

    base: Group
    other: Group
    difference: list[Estimate]

    @property
    def thin(self) -> bool:
        return self.base.thin or self.other.thin


@dataclass(frozen=True)
class Breakdowns:
    groups: dict[str, dict[str, Group]]  # by kind of breakdown, then by group
    head_movement: dict[str, Contrast]  # H+ against H-


def match(words: np.ndarray, strata: np.ndarray, members: list[np.ndarray]) -> list[np.ndarray]:
    """Segment weights that give every group in `members` the same mix of strata.

    A stratum weighs as many words as its poorest group has in it, so no weight is above one and a stratum that any
    group lacks is left out of them all.
    """
    stratum = np.unique(strata, return_inverse=True)[1]
    held = np.array([np.bincount(stratum, words * inside) for inside in members])
    scale = held.min(axis=0) / np.maximum(held, 1)
    return [inside * factors[stratum] for inside, factors in zip(members, scale, strict=True)]


def _split(scored: ScoredSet, values: np.ndarray) -> dict[str, Group]:
    return {value: scored.group(values == value) for value in np.unique(values).tolist()}


def _matched_classes(scored: ScoredSet, strata: np.ndarray) -> dict[str, Group]:
    classes = {name: group for name, group in scored.classes.items() if name not in (ALL, UNLABELLED) and group.words}
    if len(classes) < 2 or len(set(strata.tolist())) < 2:
        return {}
    weights = match(scored.words, strata, [group.weights for group in classes.values()])
    return dict(zip(classes, map(scored.group, weights), strict=True))


def contrast(scored: ScoredSet, base: np.ndarray, other: np.ndarray) -> Contrast:
    errors, words = scored.rate(base)
    difference = scored.estimate(scored.rate(other), Rate(-errors, words))
    return Contrast(scored.group(base), scored.group(other), difference)


def length_bins(scored: ScoredSet) -> np.ndarray:
    return np.digitize(scored.column("seconds"), LENGTH_EDGES)


def break_down(scored: ScoredSet) -> Breakdowns:
    lengths = length_bins(scored)
    overlaps = np.digitize(scored.column("overlap_share"), OVERLAP_EDGES, right=True)
    # A word without length can overlap a segment and yet take no share of its time.
    overlaps = np.maximum(overlaps, scored.column("overlap"))
    sites = scored.column("site")
    groups = {
        "overlap": {name: scored.group(overlaps == i) for i, name in enumerate(OVERLAPS) if i in overlaps},
        "length": {name: scored.group(lengths == i) for i, name in enumerate(LENGTHS) if i in lengths},
        "speaker": _split(scored, scored.column("speaker")),
        "site": _split(scored, sites) if len(set(sites.tolist())) > 1 else {},
        "length_matched": _matched_classes(scored, lengths),
        "site_matched": _matched_classes(scored, sites),
    }
    movement, annotated = scored.column("movement"), scored.column("head_annotated")
    contrasts = {}
    for posture, names in (("sitting", CLASSES[:2]), ("standing", CLASSES[2:])):
        members = [annotated & (movement == name) for name in names]
        if all(scored.words[inside].any() for inside in members):
            contrasts[posture] = contrast(scored, *members)
            contrasts[f"{posture}, length-matched"] = contrast(scored, *match(scored.words, lengths, members))
    return Breakdowns(groups, contrasts)

"""Which system is best on a set, which are as good for all that the set can tell, and how fine a gap it can detect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan

from farfield.score.statistics.bootstrap import Estimate
from farfield.score.statistics.scored import ALL, ScoredSet

HEADSET = "ihm"
REAL, NOISE, UNTESTED = "real", "within noise", "untested"


def judge(difference: Estimate) -> str:
    return UNTESTED if isnan(difference.p) else REAL if difference.significant else NOISE


@dataclass(frozen=True)
class Leader:
    title: str
    row: int
    gaps: dict[int, Estimate]  # from each rival to this row, nearest first

    def rivals(self, verdict: str) -> list[int]:
        return [row for row, gap in self.gaps.items() if judge(gap) == verdict]


def rank(scored: ScoredSet, rows: Iterable[int]) -> list[int]:
    """The rows, fewest errors first."""
    totals = scored.errors.sum(axis=0)
    return sorted(rows, key=lambda row: totals[row])


def best_by_frontend(scored: ScoredSet, rows: Sequence[int]) -> dict[str, int]:
    """Each front-end's best of `rows`, in their order. Oracle rows count only where it has no others."""
    frontends = {i: scored.rows[i].system.frontend for i in rows}
    ranked = sorted(rank(scored, rows), key=lambda i: bool(scored.rows[i].system.oracle))
    return {name: next(i for i in ranked if frontends[i] == name) for name in frontends.values()}


def leaders(scored: ScoredSet) -> list[Leader]:
    """The best row without oracle knowledge and, where that is a headset, the best from distant microphones."""
    fair = rank(scored, (i for i, row in enumerate(scored.rows) if not row.system.oracle))
    distant = [i for i in fair if scored.rows[i].system.frontend != HEADSET]
    fields = {"Best": fair} if fair and scored.words.any() else {}
    if fields and distant and distant[0] != fair[0]:
        fields["Best distant"] = distant
    return [
        Leader(title, best, {rival: scored.difference(rival, best) for rival in rivals})
        for title, (best, *rivals) in fields.items()
    ]


def detectable(scored: ScoredSet, name: str = ALL) -> list[float]:
    """For each pair of rows that differ in a class, the gap that the paired test would find four times in five."""
    errors = scored.rate(scored.classes[name].weights).errors
    return [
        gap.detectable
        for (first, second), gap in scored.differences[name].items()
        if not isnan(gap.detectable) and (errors[:, first] != errors[:, second]).any()
    ]

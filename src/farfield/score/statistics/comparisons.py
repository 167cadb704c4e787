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
class Standings:
    """The rows that sum a set up. Each list has the fewest errors first."""

    ranked: list[int]  # each distant front-end's best row without oracle knowledge; of a lone front-end, all such rows
    headset: int | None  # the best on headsets, unless they are all that is ranked
    oracles: list[int]  # each front-end's best with each kind of oracle knowledge

    @property
    def rows(self) -> list[int]:
        """All of them. The first is the one that the others are measured against."""
        return [*self.ranked, *self.oracles, *([] if self.headset is None else [self.headset])]


def rank(scored: ScoredSet, rows: Iterable[int]) -> list[int]:
    """The rows, fewest errors first."""
    totals = scored.errors.sum(axis=0)
    return sorted(rows, key=lambda row: totals[row])


def _eligible(scored: ScoredSet, rows: Iterable[int]) -> list[int]:
    return [i for i in rows if not scored.rows[i].system.lost_on_dev]


def best_by_frontend(scored: ScoredSet, rows: Sequence[int]) -> dict[str, int]:
    """Each front-end's best of `rows`, in their order. Oracle rows count only where it has no others."""
    rows = _eligible(scored, rows)
    frontends = {i: scored.rows[i].system.frontend for i in rows}
    ranked = sorted(rank(scored, rows), key=lambda i: bool(scored.rows[i].system.oracle))
    return {name: next(i for i in ranked if frontends[i] == name) for name in frontends.values()}


def _first_of_each(scored: ScoredSet, rows: Sequence[int]) -> list[int]:
    first: dict[tuple[str, str], int] = {}
    for i in rows:
        system = scored.rows[i].system
        first.setdefault((system.frontend, system.oracle), i)
    return list(first.values())


def standings(scored: ScoredSet) -> Standings:
    rows = rank(scored, _eligible(scored, range(len(scored.rows))))
    fair = [i for i in rows if not scored.rows[i].system.oracle]
    headsets = [i for i in fair if scored.rows[i].system.frontend == HEADSET]
    distant = [i for i in fair if i not in headsets]
    rivals = distant or headsets
    frontends = _first_of_each(scored, rivals)
    return Standings(
        ranked=frontends if len(frontends) > 1 else rivals,
        headset=headsets[0] if headsets and distant else None,
        oracles=_first_of_each(scored, [i for i in rows if i not in fair]),
    )


def detectable(scored: ScoredSet, name: str = ALL) -> list[float]:
    """For each pair of rows that differ in a class, the gap that the paired test would find four times in five."""
    errors = scored.rate(scored.classes[name].weights).errors
    return [
        gap.detectable
        for (first, second), gap in scored.differences[name].items()
        if not isnan(gap.detectable) and (errors[:, first] != errors[:, second]).any()
    ]

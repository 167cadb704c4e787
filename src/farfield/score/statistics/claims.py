"""The paper's claims, each put to the paired test on the sets that have its systems."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from farfield.score.statistics import layout
from farfield.score.statistics.bootstrap import Estimate
from farfield.score.statistics.comparisons import NOISE, UNTESTED, judge
from farfield.score.statistics.layout import Recipe, find
from farfield.score.statistics.scored import ScoredSet

HOLDS, FAILS = "holds", "does not hold"
MICROPHONES = "More microphones help"
SUPERVISION = "Supervised beats unsupervised adaptation"
SAT_ADDS_LITTLE = "SAT adds little"
CONCATENATION = "Concatenation matches beamforming"
CLAIMS = (MICROPHONES, SUPERVISION, SAT_ADDS_LITTLE, CONCATENATION)


@dataclass(frozen=True)
class Finding:
    claim: str
    scored: ScoredSet
    first: int
    second: int
    gap: Estimate  # the first row's WER less the second's
    verdict: str


def above_zero(gap: Estimate) -> str:
    return HOLDS if gap.low > 0 else FAILS if gap.high < 0 else judge(gap)


def below_margin(gap: Estimate, margin: float) -> str:
    """The verdict on a claim of no gap. Finding none proves nothing: the interval must be on one side of the margin."""
    if judge(gap) == UNTESTED:
        return UNTESTED
    return HOLDS if gap.high < margin else FAILS if gap.low > margin else NOISE


def _pairs(scored: ScoredSet) -> Iterator[tuple[str, int | None, int | None]]:
    if series := layout.microphone_series(scored):
        yield MICROPHONES, series[min(series)], series[max(series)]
    yield SUPERVISION, find(scored, layout.UNSUPERVISED), find(scored, layout.SUPERVISED)
    yield SAT_ADDS_LITTLE, find(scored, layout.UNSUPERVISED), find(scored, layout.SAT)
    for count in (2, 4):
        for model in ("spr", "2m"):
            yield CONCATENATION, find(scored, Recipe(f"concat{count}", model=model)), find(scored, Recipe(f"ds{count}"))


def judge_claims(sets: Sequence[ScoredSet]) -> list[Finding]:
    findings = []
    for scored in sets:
        for claim, first, second in _pairs(scored):
            if first is not None and second is not None:
                gap = scored.difference(first, second)
                wants_gap = claim in (MICROPHONES, SUPERVISION)
                verdict = above_zero(gap) if wants_gap else below_margin(gap, scored.settings.margin)
                findings.append(Finding(claim, scored, first, second, gap, verdict))
    return sorted(findings, key=lambda finding: CLAIMS.index(finding.claim))

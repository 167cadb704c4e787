import pytest

from farfield.corpus.manifests import Segment
from farfield.score.statistics.bootstrap import Estimate
from farfield.score.statistics.breakdowns import break_down
from farfield.score.statistics.claims import above_zero, below_margin
from farfield.score.statistics.scored import Row, ScoredSet
from farfield.score.study import ScoringSettings, System


def scored_set(*kinds, unit="speaker"):
    """Each kind is how many ten-word segments, the errors in each, and their fields."""
    segments, heard = [], []
    for count, errors, fields in kinds:
        for i in range(count):
            given = {"meeting": "M", "speaker": f"S{i % 5}", "start": 0, "end": 8000, "text": "a " * 10, **fields}
            segments.append(Segment(str(len(segments)), **given))
            heard.append("b " * errors + "a " * (10 - errors))
    row = Row(System(set="NE", frontend="sdm", test="", decode=""), "", "", heard)
    return ScoredSet("NE", segments, [row], "verbatim", ScoringSettings(unit=unit))


def wers(groups):
    return {name: group.wer[0].value for name, group in groups.items()}


@pytest.mark.parametrize(
    ("kind", "hard", "easy", "lone"),
    [
        ("length_matched", {"end": 8000}, {"end": 80_000}, {"end": 200_000}),
        ("site_matched", {"site": "A"}, {"site": "B"}, {"site": "C"}),
    ],
)
def test_matching_removes_a_gap_that_the_mix_made(kind, hard, easy, lone):
    still, moving = {"movement": "sit_H-"}, {"movement": "sit_H+"}
    scored = scored_set(
        (40, 6, still | hard),
        (10, 2, still | easy),
        (10, 6, moving | hard),
        (30, 2, moving | easy),
        (10, 0, moving | lone),
        (5, 9, hard),
    )
    assert wers(scored.classes) == pytest.approx({"sit_H-": 52, "sit_H+": 24, "unlabelled": 90, "all": 4250 / 105})
    matched = break_down(scored).groups[kind]
    assert wers(matched) == pytest.approx({"sit_H-": 40, "sit_H+": 40})
    assert matched["sit_H+"].words == 400


def test_head_movement_contrast_leaves_out_speakers_without_annotation():
    scored = scored_set(
        (50, 9, {"movement": "sit_H-"}),
        (20, 2, {"movement": "sit_H-", "head_annotated": True}),
        (20, 5, {"movement": "sit_H+", "head_annotated": True}),
        (20, 5, {"movement": "stand_H+", "head_annotated": True}),
    )
    contrasts = break_down(scored).head_movement
    assert list(contrasts) == ["sitting", "sitting, length-matched"]
    assert contrasts["sitting"].difference[0].value == pytest.approx(30)
    assert contrasts["sitting"].difference[0].significant


def test_overlap_and_length_bins():
    scored = scored_set(
        (5, 1, {"end": 15_999}),
        (5, 2, {"end": 16_000, "overlap": True}),
        (5, 4, {"end": 16_000, "overlap": True, "overlap_share": 0.25}),
        (5, 8, {"end": 128_000, "overlap": True, "overlap_share": 1.0}),
    )
    groups = break_down(scored).groups
    assert wers(groups["overlap"]) == pytest.approx({"none": 10, "up to 25 %": 30, "over 75 %": 80})
    assert wers(groups["length"]) == pytest.approx({"under 1 s": 10, "1-2 s": 30, "8 s and over": 80})


def test_resampling_unit_decides_what_can_be_judged():
    assert not scored_set((60, 1, {})).classes["all"].thin
    assert scored_set((40, 1, {})).classes["all"].thin
    one_meeting = scored_set((60, 1, {}), unit="meeting").classes["all"]
    assert one_meeting.thin
    assert one_meeting.wer[0].low != one_meeting.wer[0].low


@pytest.mark.parametrize(
    ("low", "high", "difference", "no_difference"),
    [
        (3, 5, "holds", "does not hold"),
        (1, 3, "holds", "within noise"),
        (0.5, 1.5, "holds", "holds"),
        (-9, 9, "within noise", "within noise"),
        (-1, 1, "within noise", "holds"),
        (-5, -3, "does not hold", "holds"),
    ],
)
def test_verdicts(low, high, difference, no_difference):
    gap = Estimate((low + high) / 2, low, high, 0.5)
    assert (above_zero(gap), below_margin(gap, 2)) == (difference, no_difference)


def test_a_gap_without_an_interval_has_no_verdict():
    assert above_zero(Estimate(9)) == below_margin(Estimate(0), 2) == "untested"

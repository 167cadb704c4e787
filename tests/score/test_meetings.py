"""Rows that decode whole meetings, on a study whose errors are known."""

import csv
import json
from dataclasses import replace

import meeteval
import pytest
from synthetic_study import make_system, spread

from farfield.corpus.manifests import Segment, write_segments
from farfield.errors import InputError
from farfield.score.files.transcripts import score_transcripts
from farfield.score.report.results import write_results
from farfield.score.study import ScoringSettings, Study

SECOND, MEETINGS = 16_000, 6


def reference():
    """In each meeting ann sits and bob stands. Each has five turns of 4 s and four words, 20 s apart."""
    segments = []
    for meeting in range(MEETINGS):
        for turn in range(10):
            speaker, movement = [("ann", "sit_H-"), ("bob", "stand_H+")][turn % 2]
            start, text = 20 * turn * SECOND, " ".join(f"w{turn}{letter}" for letter in "abcd")
            name = f"M{meeting}"
            segments.append(Segment(f"{name}-{turn}", name, speaker, start, start + 4 * SECOND, text, 0, movement))
    return segments


def study_of(folder, mistake, **fields):
    """Rows with true turns, by segment and as whole meetings, and one whose turns have passed through `mistake`."""
    segments = reference()
    given = make_system(folder, segments, {one.id: spread(one, one.words) for one in segments}, "given")
    turns = [
        turn for one in segments if (turn := mistake(replace(one, id=f"x{one.id}", speaker=one.speaker[::-1] + "1")))
    ]
    write_segments(folder / "turns.jsonl.gz", turns)
    padded = [replace(one, end=one.end + SECOND) for one in turns]
    write_segments(folder / "padded.jsonl.gz", padded)
    hypotheses = {one.id: spread(one, one.words) if one.text else None for one in turns}
    paths = {"decoded": folder / "padded.jsonl.gz", "diarized": folder / "turns.jsonl.gz"}
    estimated = make_system(folder, segments, hypotheses, "estimated", turns="estimated", **paths)
    systems = [given, given.model_copy(update={"decoded": given.test}), estimated]
    return Study(systems=systems, **{"corpus": "made-up", "simulated": False, **fields})


def walker_is_split(turn):
    """Bob's last turn goes to a third speaker, but in M0, where it fails to decode."""
    if not turn.id.endswith("9"):
        return turn
    return replace(turn, text="") if turn.meeting == "M0" else replace(turn, speaker="<third>")


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meetings")
    write_results(study_of(folder, walker_is_split), folder / "results")
    return folder / "results"


def test_errors_fall_on_the_reference_words_and_only_true_turns_are_an_oracle(results):
    rows = {(row["set"], row["turns"], row["class"]): row for row in table(results / "wer.csv")}
    keys = ("words", "del", "ins", "failed_segments", "oracle")
    assert [rows["NE meetings", "estimated", "stand_H+"][key] for key in keys] == ["120", "24", "20", "1", ""]
    assert [rows["NE meetings", "estimated", "sit_H-"][key] for key in keys] == ["120", "0", "0", "0", ""]
    assert [rows[name, "given", "all"]["oracle"] for name in ("NE", "NE meetings")] == ["", "true turns"]


def test_the_summary_names_its_measure_and_does_not_rank_true_turns(results):
    findings = json.loads((results / "summary.json").read_text())["sets"][1]["findings"]
    assert findings[0] == "Best: sdm cmvn tri (estimated turns), 18.3 % tcpWER."
    assert findings[1].startswith("Oracle: sdm with true turns, 0.0 % tcpWER, 18.3 points")


def test_measures_have_intervals_and_paired_tests(results):
    rows = {row["measure"]: row for row in table(results / "meetings.csv") if row["turns"] == "estimated"}
    expected = {"cpwer": 44 / 2.4, "tcpwer": 44 / 2.4, "der": 20 / 2.4, "der_confused": 20 / 2.4, "der_false_alarm": 0}
    for name, value in expected.items():
        assert float(rows[name]["value"]) == pytest.approx(value, abs=0.005)
        assert float(rows[name]["ci_low"]) <= value < float(rows[name]["ci_high"])
    assert rows["der"]["speakers_counted_right"] == "1"
    gaps = {row["measure"]: (row["difference"], row["verdict"]) for row in table(results / "meeting_comparisons.csv")}
    assert (gaps["cpwer"], gaps["der_missed"]) == (("-18.33", "real"), ("0.00", "within noise"))


def test_meeteval_and_farfield_score_read_the_files_and_agree(results):
    folder = results / "systems/NE-meetings-sdm-cmvn-tri-estimated-turns"
    files = folder / "ref.seglst.json", folder / "hyp.seglst.json"
    assert meeteval.wer.combine_error_rates(meeteval.wer.tcpwer(*files, collar=5)).errors == 44
    assert score_transcripts(*files, ScoringSettings(), None, None)["all"]["cpwer"] == 18.33
    files = folder / "ref.rttm", folder / "hyp.rttm"
    assert score_transcripts(*files, ScoringSettings(), None, None)["all"]["der"] == 8.33


def test_the_time_line_has_true_and_estimated_turns(results):
    plot = (results / "turns1.svg").read_text()
    assert all(text in plot for text in ("M1, made-up: DER 10.0 %", "true, stand_H+", "extra: &lt;third&gt;"))
    assert "SE-DiCoW" not in (results / "report.html").read_text()


def test_nobody_found_and_published_figures_for_ami(tmp_path):
    study = study_of(tmp_path, lambda turn: None, real_ami=True)
    write_results(study.model_copy(update={"systems": study.systems[2:]}), tmp_path / "results")
    values = {row["measure"]: row["value"] for row in table(tmp_path / "results/meetings.csv")}
    assert {values[name] for name in ("cpwer", "tcpwer", "der", "der_missed")} == {"100.00"}
    assert "SE-DiCoW" in (tmp_path / "results/RESULTS.md").read_text()
    files = (
        tmp_path / f"results/systems/NE-sdm-cmvn-tri-estimated-turns/{side}.seglst.json" for side in ("ref", "hyp")
    )
    assert meeteval.wer.combine_error_rates(meeteval.wer.cpwer(*files)).error_rate == 1


def test_turns_of_another_meeting_are_refused(tmp_path):
    with pytest.raises(InputError, match="meeting 'other' is not in the reference"):
        write_results(study_of(tmp_path, lambda turn: replace(turn, meeting="other")), tmp_path / "results")

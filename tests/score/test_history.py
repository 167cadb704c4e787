"""What changed between two runs."""

import shutil

import pytest
from synthetic_study import make_study

from farfield.errors import InputError
from farfield.score.history.comparison import compare_runs
from farfield.score.history.record import FILE_NAME, KeptRun
from farfield.score.history.scored import record_of
from farfield.score.history.settings_changes import describe, setting_changes
from farfield.score.history.store import keep_first_run, keep_run, kept_runs, open_kept
from farfield.score.history.wording import what_changed
from farfield.score.statistics.loading import load_sets
from farfield.settings import RECIPE_DIR

RECIPES = {("sdm", "cmvn", "tri", "none"): 0.5, ("ds8", "cmvn", "tri", "none"): 0.3}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("study"), ["OE"], RECIPES, count=200)
    return study, load_sets(study)


def with_rows(run, *rows, **changes):
    return run.model_copy(update={"sets": [run.sets[0].model_copy(update={"rows": list(rows), **changes})]})


def edited(row, wiener, **changes):
    settings = {"frontend": {"blocks": [{"delay_and_sum": {"wiener": wiener}}]}}
    return row.model_copy(update={"settings": settings, **changes})


def test_the_test_between_runs_is_the_one_between_rows(scored):
    run, (table,) = record_of(*scored, {}), scored[1]
    sdm, ds8 = run.sets[0].rows
    for name in ("all", "stand_H+"):
        (pair,) = compare_runs(with_rows(run, ds8), with_rows(run, sdm), name)[0].rows
        expected = table.differences[name][0, 1]
        assert (pair.gap.value, pair.gap.low, pair.gap.p) == pytest.approx((expected.value, expected.low, expected.p))
        assert (pair.new_wer, pair.old_wer) == pytest.approx([wer.value for wer in table.classes[name].wer])
    assert pair.label == "ds8 cmvn tri to sdm cmvn tri"


def test_a_run_is_kept_once_and_ends_on_what_changed(scored, tmp_path):
    run = record_of(*scored, {})
    sdm, ds8 = run.sets[0].rows
    for row, is_new in (
        (edited(ds8, False), True),
        (edited(ds8, False), False),
        (edited(ds8, True, errors=sdm.errors), True),
    ):
        with_rows(run, sdm, row).save(tmp_path / "results" / FILE_NAME)
        assert keep_run(tmp_path) == is_new
    _, line = what_changed(*kept_runs(tmp_path))
    after, before = (f"{wer.value:.1f}" for wer in scored[1][0].classes["all"].wer)
    assert line.startswith(f"  OE, ds8 cmvn tri, wiener false to true: WER {before} to {after}, +")
    assert line.endswith("), real")
    kept_runs(tmp_path)[-1].write_bytes(b"\0")
    assert keep_run(tmp_path) and open_kept(tmp_path).sets[0].rows[1].errors == sdm.errors


def test_only_segments_with_the_same_words_are_compared(scored):
    run = record_of(*scored, {})
    segments, row = run.sets[0].segments, run.sets[0].rows[0]
    corrected = [one.model_copy(update={"digest": "other"}) for one in segments]
    later = row.model_copy(update={"errors": [99, *row.errors[1:]]})
    (partly,) = compare_runs(with_rows(run, row), with_rows(run, later, segments=corrected[:1] + segments[1:]))
    assert partly.rows[0].same_errors and "the 199 that both have" in partly.note
    (apart,) = compare_runs(with_rows(run, row), with_rows(run, later, segments=corrected))
    assert apart.rows[0].gap.value > 0 and not apart.rows[0].gap.significant and "nothing is tested" in apart.note


def test_settings_are_named_as_briefly_as_is_clear():
    old = {"frontend": {"blocks": [{"wpe": {"taps": 5}}, {"gss": {"taps": 0}}]}, "lang": {"order": 3}}
    new = {"frontend": {"blocks": [{"wpe": {"taps": 9}}, {"pick": {}}, {"gss": {"taps": 2}}]}, "lang": {"order": 2}}
    assert describe(list(setting_changes(old, new | {"added": 1}))) == [
        "blocks wpe+gss to wpe+pick+gss",
        "frontend.wpe.taps 5 to 9",
        "frontend.gss.taps 0 to 2",
        "lang.order 3 to 2",
    ]


def test_damaged_results_of_the_last_release_and_a_later_format_are_named(tmp_path, caplog):
    work = shutil.copytree(RECIPE_DIR / "tests/released/work_folder", tmp_path / "work")
    (work / "results/report.html").write_text("<html>")
    keep_first_run(work)
    assert "not kept for comparison" in caplog.text and not kept_runs(work)
    (tmp_path / "9.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match="format version 99"):
        KeptRun.load(tmp_path / "9.json")

import shutil
from itertools import product

import kaldialign
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scoring_peers import sclite_counts

from farfield.errors import InputError
from farfield.score.counting import alignment
from farfield.score.counting.alternations import nearest_reading
from farfield.score.files.transcripts import score_transcripts
from farfield.score.statistics import bootstrap
from farfield.score.study import ScoringSettings

REFERENCE = """;; LABEL "far" "Far" "Far from the array"
m 1 ann 0.5 3.0 <o,far> yes { it is / { it's / 'tis } } ready;adj { um / @ } now
m 1 bob 4.0 6.0 <o,near> shall we {begin/start} and/or wait
m 1 bob 7.0 9.0 IGNORE_TIME_SEGMENT_IN_SCORING
"""
HEARD = [(0.5, 3.0, "yes it's steady now"), (4.0, 6.0, "shall start and/or wait here"), (7.5, 8.0, "noise")]


def scored(folder, lines, name="hyp.stm"):
    (folder / "ref.stm").write_text(REFERENCE)
    (folder / name).write_text("".join(f"m 1 unknown {start} {end} {text}\n" for start, end, text in lines))
    results = score_transcripts(folder / "ref.stm", folder / name, ScoringSettings(), None, None)
    return {name: tuple(one[key] for key in ("words", "sub", "del", "ins")) for name, one in results.items()}


def test_each_label_is_a_class_however_the_hypothesis_is_cut(tmp_path):
    expected = {"far": (4, 1, 0, 0), "near": (5, 0, 1, 1), "o": (9, 1, 1, 1), "all": (9, 1, 1, 1)}
    assert scored(tmp_path, HEARD) == scored(tmp_path, HEARD[::-1], "hyp.txt") == expected
    assert scored(tmp_path, [(0.4, 1.0, "yes"), (1.0, 2.9, "it's steady now"), *HEARD[1:]]) == expected
    assert scored(tmp_path, [(0.0, 6.5, f"{HEARD[0][2]} {HEARD[1][2]}")])["all"] == expected["all"]
    assert scored(tmp_path, HEARD[:1])["near"] == (5, 0, 5, 0)
    with pytest.raises(InputError, match=r"is STM, but .*hyp\.txt is Kaldi text"):
        scored(tmp_path, [("u", "1", "yes")], "hyp.txt")


@pytest.mark.skipif(not shutil.which("sclite"), reason="needs sclite on PATH")
def test_sclite_reads_the_reference_alike(tmp_path):
    words = [(start + i / 10, word) for start, _, text in HEARD for i, word in enumerate(text.split())]
    (tmp_path / "hyp.ctm").write_text("".join(f"m 1 {at:.2f} 0.05 {word}\n" for at, word in words))
    assert scored(tmp_path, HEARD)["all"] == sclite_counts(tmp_path)
    by_word = score_transcripts(tmp_path / "ref.stm", tmp_path / "hyp.ctm", ScoringSettings(), None, None)["all"]
    assert tuple(by_word[key] for key in ("words", "sub", "del", "ins")) == sclite_counts(tmp_path)


SCTK_REFERENCE = """m a ann 1 3 yes { um / @ } it is
m a ann 5 6 IGNORETIMESEGMENTINSCORING
m a ann 8 9 at home
m b bob 1 3 no
"""
SCTK_HYPOTHESIS = """m A 1.0 0.2 YES;tag
m A 1.4 0.2 WELL
m A 1.8 -0.01 IT
m A 2.2 0.2 IS
m A 4.0 0.2 NOISE
m A * * <ALT_BEGIN>
m A 8.1 0.2 IT
m A * * <ALT>
m A 8.1 0.2 AT
m A * * <ALT_END>
m A 8.5 0.2 HOME
m B 1.1 0.2 NO
"""


def test_sclite_agrees_on_tags_alternations_ties_and_words_before_ignored_time(tmp_path, peer_program):
    (tmp_path / "ref.stm").write_text(SCTK_REFERENCE)
    (tmp_path / "hyp.ctm").write_text(SCTK_HYPOTHESIS)
    found = score_transcripts(tmp_path / "ref.stm", tmp_path / "hyp.ctm", ScoringSettings(), None, None)["all"]
    assert tuple(found[key] for key in ("words", "sub", "del", "ins")) == (6, 0, 0, 1)
    assert sclite_counts(tmp_path, peer_program("sclite")) == (6, 0, 0, 1)


def readings(transcript):
    options = ([item] if isinstance(item, str) else [r for one in item for r in readings(one)] for item in transcript)
    return [" ".join(" ".join(choice).split()) for choice in product(*options)]


WORD = st.sampled_from("abc")
ITEM = st.recursive(WORD, lambda item: st.lists(st.lists(item, max_size=2), min_size=2, max_size=3), max_leaves=4)


@given(st.lists(ITEM, max_size=4), st.lists(WORD, max_size=6))
def test_the_nearest_reading_is_the_best_of_all(transcript, heard):
    errors = {text: sum(alignment.count_errors(text.split(), heard)) for text in readings(transcript)}
    assert errors[nearest_reading(transcript, " ".join(heard), str.split)] == min(errors.values())


@pytest.mark.parametrize(("said", "heard", "vocabulary"), [(1, 1, 2), (64, 130, 2), (4200, 3000, 3), (2048, 2500, 300)])
def test_long_transcripts_have_kaldis_counts(monkeypatch, said, heard, vocabulary):
    monkeypatch.setattr(alignment, "_LONG", 0)
    reference, hypothesis = (
        list(map(str, np.random.default_rng(n).integers(vocabulary, size=n))) for n in (said, heard)
    )
    for other in (hypothesis, reference[said // 3 :] + hypothesis[:50]):
        kaldi = kaldialign.edit_distance(reference, other)
        assert alignment.count_errors(reference, other) == (kaldi["sub"], kaldi["del"], kaldi["ins"])
        assert [list(filter(None, side)) for side in zip(*alignment.align(reference, other), strict=True)] == [
            reference,
            other,
        ]


def test_many_speakers_get_the_interval_of_the_normal_distribution(monkeypatch):
    monkeypatch.setattr(bootstrap, "_COUNTS", 50_000)
    errors = np.random.default_rng(0).binomial(10, 0.2, (3000, 1))
    (found,) = bootstrap.estimate([bootstrap.Rate(errors, np.full(3000, 10))], 2000, 0)
    assert found.high - found.value == pytest.approx(196 * np.sqrt(0.2 * 0.8 / 30_000), rel=0.08)

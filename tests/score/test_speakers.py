"""cpWER, tcpWER, ORC-WER and DER: against meeteval's own functions, a count of frames, and known answers."""

import json
from itertools import permutations

import meeteval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farfield.errors import InputError
from farfield.score.counting import speakers
from farfield.score.counting.speakers import Speech
from farfield.score.files.transcripts import score_transcripts
from farfield.score.report.terminal import print_classes
from farfield.score.study import scoring_under

TURN = st.builds(
    lambda speaker, start, length, words: Speech(speaker, start, start + length, words),
    st.sampled_from("xyz"),
    st.integers(0, 60),
    st.integers(0, 12),
    st.lists(st.sampled_from(["a", "bb", "c", "dddd"]), min_size=1, max_size=4),
)
TURNS = st.lists(TURN, min_size=1, max_size=7)


def seglst(turns):
    keys = ("session_id", "speaker", "start_time", "end_time", "words")
    return [dict(zip(keys, ("m", *turn[:3], " ".join(turn.words)), strict=True)) for turn in turns]


@given(TURNS, TURNS)
def test_word_errors_are_meetevals(reference, hypothesis):
    files, wer = (seglst(reference), seglst(hypothesis)), meeteval.wer.wer
    assert speakers.cp_errors(reference, hypothesis) == wer.cp.cp_word_error_rate(*files).errors
    assert speakers.orc_errors(reference, hypothesis) == (wer.orc.orc_word_error_rate(*files).errors, True)
    timed = wer.time_constrained.tcp_word_error_rate(*files, collar=5)
    assert speakers.tcp_errors(reference, hypothesis) == timed.errors


@given(TURNS, st.lists(TURN, max_size=7))
def test_der_is_that_of_the_best_naming_second_by_second(reference, hypothesis):
    said, guessed = np.zeros((2, 3, 72), bool)
    for active, turns in ((said, reference), (guessed, hypothesis)):
        for turn in turns:
            active["xyz".index(turn.speaker), turn.start : turn.end] = True
    right = max((said & guessed[list(order)]).sum() for order in permutations(range(3)))
    surplus = guessed.sum(0) - said.sum(0)
    confused = np.minimum(said.sum(0), guessed.sum(0)).sum() - right
    expected = (-surplus.clip(max=0).sum(), surplus.clip(min=0).sum(), confused, said.sum())
    assert speakers.diarization_errors(reference, hypothesis) == pytest.approx(expected)


def test_more_speakers_than_meeteval_takes_and_a_search_that_is_too_large():
    reference = [Speech(f"s{i}", i, i + 1, [f"w{i}", "and"]) for i in range(30)]
    renamed = [turn._replace(speaker=turn.speaker[::-1]) for turn in reference[1:]]
    assert speakers.cp_errors(reference, renamed) == speakers.tcp_errors(reference, renamed) == 2
    reference = [Speech(f"s{i % 5}", i, i + 1, [f"w{i}"] * 5) for i in range(200)]
    mixed_up = [turn._replace(speaker=f"s{turn.start % 4}") for turn in reference[1:]]
    errors, exact = speakers.orc_errors(reference, mixed_up)
    assert (5 <= errors < speakers.cp_errors(reference, mixed_up), exact) == (True, False)


# Bob's second turn goes to Ann, and one word is wrong: 2 + 2 + 1 errors in 10 words, and 2 of 10 s.
REFERENCE = [("ann", 0, 4, "We have twenty five."), ("bob", 3, 7, "Is that all, then?"), ("bob", 20, 22, "Thank you")]
HYPOTHESIS = [("1", 0, 4, "we have twenty five"), ("2", 3, 7, "is that tall then"), ("1", 20, 22, "thank you")]
RATES = {"cpwer": 50, "tcpwer": 50, "orcwer": 10, "der": 20}


def written(path, turns):
    if path.suffix == ".json":
        text = json.dumps(seglst(Speech(*turn[:3], [turn[3]]) for turn in turns), indent=1)
    elif path.suffix == ".rttm":
        text = "".join(f"SPEAKER m 1 {a} {b - a} <NA> <NA> {name} <NA> <NA>\n" for name, a, b, _ in turns)
    elif path.suffix == ".ctm":
        words = ((name, a + i / 2, word) for name, a, _, text in turns for i, word in enumerate(text.split()))
        text = "".join(f"m 1 {at} 0.5 {word} 0.9 lex {name}\n" for name, at, word in words)
    else:
        text = "".join(f"m 1 {name} {a} {b} {words}\n" for name, a, b, words in turns)
    path.write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    return path


def total(reference, hypothesis, convention="verbatim"):
    return score_transcripts(reference, hypothesis, scoring_under(convention), None, None)["all"]


@pytest.mark.parametrize("reference", [".stm", ".seglst.json", ".ctm", ".rttm"])
@pytest.mark.parametrize("hypothesis", [".stm", ".seglst.json", ".ctm", ".rttm"])
def test_each_pair_of_formats_gives_the_measures_that_it_allows(tmp_path, capsys, reference, hypothesis):
    files = written(tmp_path / f"ref{reference}", REFERENCE), written(tmp_path / f"hyp{hypothesis}", HYPOTHESIS)
    endings = {reference, hypothesis}
    allowed = {"der"} if ".rttm" in endings else set(RATES)
    allowed -= {"der"} if ".ctm" in endings else set()
    if not allowed:
        with pytest.raises(InputError, match="RTTM has no words"):
            total(*files)
        return
    found = total(*files)
    assert {key: found[key] for key in RATES if key in found} == {key: RATES[key] for key in allowed}
    print_classes({"all": found})
    assert ("20.00 confused" in capsys.readouterr().out) == ("der" in allowed)


def test_a_convention_sees_the_words_of_a_ctm_file_together(tmp_path):
    found = total(written(tmp_path / "r.stm", REFERENCE[:1]), written(tmp_path / "h.ctm", HYPOTHESIS[:1]), "whisper")
    assert (found["words"], found["wer"], found["cpwer"], found["tcpwer"]) == (3, 0, 0, 0)


def test_alternatives_and_ignored_time_hold_for_every_measure(tmp_path):
    ignored = ("ann", 8, 9, "IGNORE_TIME_SEGMENT_IN_SCORING")
    reference = [("ann", 0, 4, "(uh) { it is / it's } so"), ("bob", 3, 7, "{ yes / yeah }"), ignored]
    hypothesis = [("1", 0, 3.9, "it's so"), ("2", 3, 7, "yeah"), ("1", 8.2, 8.6, "noise")]
    found = total(written(tmp_path / "r.stm", reference), written(tmp_path / "h.stm", hypothesis))
    assert [found[key] for key in ("wer", *RATES, "der_missed")] == [0, 0, 0, 0, 1.25, 1.25]


def test_nobody_found_no_times_and_limits(tmp_path, monkeypatch, caplog):
    reference, hypothesis = written(tmp_path / "r.stm", REFERENCE), written(tmp_path / "h.json", HYPOTHESIS)
    for ending in (".stm", ".json", ".ctm", ".rttm"):
        found = total(reference, written(tmp_path / f"empty{ending}", []))
        assert {found[key] for key in RATES if key in found} == {100}
    monkeypatch.setattr(speakers, "MAX_TURNS", 2)
    assert "der" not in total(reference, hypothesis)
    assert "no DER, since in one recording 3 turns are over the limit of 2" in caplog.text
    hypothesis.write_text(json.dumps([{"session_id": "m", "speaker": one[0], "words": one[3]} for one in HYPOTHESIS]))
    found = total(reference, hypothesis)
    assert {key: found[key] for key in ("wer", *RATES) if key in found} == {"wer": 10, "cpwer": 50, "orcwer": 10}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("h.ctm", "m 1 0.5 0.2 new york", r"h\.ctm:1: expected 'recording channel"),
        ("h.ctm", "m 1 0.5 -0.2 a", "the duration is '-0.2'"),
        ("h.ctm", "m 1 * * <ALT>", "h.ctm:1: <ALT> is out of place"),
        ("h.ctm", "m 1 * * <ALT_BEGIN>\nm 1 0.5 0.2 a", "ends before the <ALT_END>"),
        ("h.json", '{"segments": []}', "not SegLST"),
        ("h.json", "[{", "not JSON"),
        ("h.json", '[{"session_id": "m", "speaker": "a", "words": "", "start_time": 1}]', "1: lacks 'end_time'"),
        ("h.json", '[{"session_id": "m", "speaker": "a", "words": ["a"]}]', "'words' is"),
        ("h.rttm", "SPEAKER other 1 0 1 <NA> <NA> a <NA> <NA>", "recording 'other' is not in"),
    ],
)
def test_bad_files_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        total(written(tmp_path / "r.stm", REFERENCE), tmp_path / name)

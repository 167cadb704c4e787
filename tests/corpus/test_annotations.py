import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_ami import say, write_annotations

from farfield.corpus import archive
from farfield.corpus.manifests import read_segments
from farfield.corpus.prepare import PrepareSettings, prepare_annotations
from farfield.corpus.spans import Spans
from farfield.corpus.text import normalise
from farfield.errors import InputError


def prepare(folder, speakers=None, **settings):
    if speakers:
        write_annotations(folder, {"ES2002a": speakers})
    summary = prepare_annotations(folder / "annotations", PrepareSettings(**settings), folder)
    return read_segments(folder / "supervisions.jsonl.gz"), summary


def timed(pieces):
    return [(piece.start / 16000, piece.end / 16000, piece.text) for piece in pieces]


@pytest.mark.parametrize(
    ("written", "spoken"),
    {
        "T_V_": "t. v.",
        "T_V_s": "t. v.s",
        "L_C_D_'s": "l. c. d.'s",
        "L_C_D": "l. c. d.",
        "anti-R_S_I_": "anti r. s. i.",
        "three-D_": "three d.",
        "I_M_two": "i. m. two",
        "scroll-wheel": "scroll wheel",
        "Mm-hmm": "mm-hmm",
        "Uh-huh": "uh-huh",
        "'Kay": "'kay",
        "users'": "users'",
        "Um": "um",
        "now.I'm": "now i'm",
        "Caf\u00e9": "caf\u00e9",
        "...": "",
        "@": "",
        "@'s": "'s",
    }.items(),
)
def test_words_are_spelled_as_the_dictionary_spells_them(written, spoken):
    assert " ".join(normalise(written)) == spoken


@given(st.text("aZ_'-., @s"))
def test_normalising_keeps_every_letter_and_makes_no_empty_word(written):
    words = normalise(written)
    assert [c for c in "".join(words) if c.isalpha()] == [c for c in written.lower() if c.isalpha()]
    assert " ".join(words).split() == list(words)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))), st.integers(0, 30), st.integers(1, 30))
def test_spans_agree_with_counting_samples(intervals, start, length):
    covered = {sample for first, last in intervals for sample in range(first, last)}
    assert Spans(intervals).shared(start, start + length) == len(covered & set(range(start, start + length)))


def test_pieces_end_at_sentences_and_at_commas_once_long(tmp_path):
    segments = [say(0, "well , yes . no ?"), say(10, "a b c , d e f g h i , j", word_seconds=1), say(30, "no stop")]
    pieces, _ = prepare(tmp_path, {"A": {"segments": segments}})
    assert timed(pieces) == [
        (0, 1, "well yes"),
        (1, 1.5, "no"),
        (10, 19, "a b c d e f g h i"),
        (19, 20, "j"),
        (30, 31, "no stop"),
    ]


@pytest.mark.parametrize(
    ("movement", "head", "default", "strict"),
    [
        ([(0, 9, "sit")], [], "sit_H-", "unlabelled"),
        ([(0, 9, "sit")], [(0, 9, "no_comm_head")], "sit_H-", "sit_H-"),
        ([(0, 9, "sit")], [(0, 9, "off_camera")], "sit_H-", "unlabelled"),
        ([(0, 9, "sit")], [(2.8, 4, "concord_signal")], "sit_H+", "sit_H+"),
        ([(0, 9, "sit")], [(0, 3, "no_comm_head"), (3, 4, "concord_signal")], "sit_H-", "sit_H-"),
        ([(0, 9, "take_notes")], [(0, 9, "no_comm_head")], "sit_H+", "sit_H-"),
        ([(0, 2.9, "sit"), (2.9, 9, "other")], [], "sit_H+", "unlabelled"),
        ([(0, 2, "sit"), (2, 9, "sit")], [], "sit_H-", "unlabelled"),
        ([(0, 9, "stand_screen")], [], "stand_H-", "unlabelled"),
        ([(0, 9, "move")], [], "stand_H+", "unlabelled"),
        ([(0, 2, "sit"), (2, 9, "stand_whiteboard")], [(0, 9, "no_comm_head")], "stand_H+", "stand_H-"),
        ([(0, 9, "off_camera")], [(0, 9, "concord_signal")], "unlabelled", "unlabelled"),
    ],
)
def test_pieces_inherit_the_class_of_their_segment(tmp_path, movement, head, default, strict):
    speakers = {"A": {"segments": [say(1, "one two . three four")], "movement": movement, "head": head}}
    pieces, _ = prepare(tmp_path, speakers)
    assert [(piece.movement, piece.head_annotated) for piece in pieces] == [(default, bool(head))] * 2
    assert [piece.movement for piece in prepare(tmp_path, strict_head_gestures=True)[0]] == [strict] * 2


def test_only_another_speakers_words_are_overlap(tmp_path):
    speakers = {
        "A": {"segments": [say(0, "a b c d"), say(5, "e f"), say(5.5, "myself")]},
        "B": {"segments": [say(1.5, "g h"), say(5, "<vocalsound>"), say(6, "after")]},
    }
    shares = {piece.text: (piece.overlap, piece.overlap_share) for piece in prepare(tmp_path, speakers)[0]}
    clean = dict.fromkeys(("e f", "myself", "after"), (False, 0))
    assert shares == {"a b c d": (True, 0.25), "g h": (True, 0.5), **clean}


def test_faulty_times_cost_no_word_that_has_a_place(tmp_path):
    segments = [
        (0, 3, [("no", 0.5, 1), ("times", None, None), ("here", 1.5, 2)]),
        (4, 7, [("zero", 4, 5), (".", 5, 5), ("length", 6, 6), (".", 6, 6)]),
        (8, 10, [("negative", 9, 8.5), ("length", 9, 9.5)]),
        (13, 12, [("reversed", 12, 13)]),
        (14, 15, [("untimed", None, None)]),
        (17, 16, [("hopeless", None, None)]),
        say(18, "<vocalsound> <gap> ."),
        say(20, "<disfmarker> long <transformerror>", word_seconds=40),
    ]
    pieces, summary = prepare(tmp_path, {"A": {"segments": segments, "headset": 2}, "B": {"segments": []}})
    assert timed(pieces) == [
        (0.5, 2, "no times here"),
        (4, 7, "zero length"),
        (8, 9.5, "negative length"),
        (12, 13, "reversed"),
        (14, 15, "untimed"),
        (20, 60, "long"),
    ]
    assert {piece.headset for piece in pieces} == {2}
    once = [f"<{mark}> mark" for mark in ("vocalsound", "gap", "disfmarker", "transformerror")]
    once += ["word of zero length", "word of negative length", "segment with only noises or punctuation"]
    once += ["segment over 30 s", "piece over 30 s", "empty words file", "fewer than four speakers"]
    assert {fault: found["count"] for fault, found in summary["faults"].items()} == {
        **dict.fromkeys([*once, "agent letter is not the headset number"], 1),
        "word without times": 3,
        "segment that ends before it starts": 2,
    }
    lost = {"count": 1, "words": 1, "ids": ["ES2002a.A.sync5"]}
    assert summary["dropped_segments"] == {"neither it nor its words have usable times": lost}


WORDS, MEETINGS = "words/ES2002a.A.words.xml", "corpusResources/meetings.xml"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (WORDS, "</nite:root>", "", r"words.xml: damaged XML .*line"),
        (WORDS, 'starttime="1"', 'starttime="1,0"', r"words.xml: ES2002a.A.words0 has starttime='1,0'"),
        (WORDS, 'starttime="1"', 'starttime="nan"', "expected seconds"),
        (WORDS, "<nite:root", '<!DOCTYPE r [<!ENTITY a "b">]><nite:root', "words.xml: has a DOCTYPE"),
        (MEETINGS, '"ES2002a"', '"../ES2002a"', "meetings.xml: .* unusable observation"),
        (MEETINGS, 'channel="0"', "", "unusable channel"),
        (MEETINGS, 'nxt_agent="A"', 'nxt_agent="B"', "has words, but .* lists no speaker A"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, file, old, new, message):
    write_annotations(tmp_path, {"ES2002a": {"A": {"segments": [say(1, "hello")]}}})
    path = tmp_path / "annotations" / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        prepare(tmp_path)


def test_a_broken_link_is_counted_with_the_words_that_it_strands(tmp_path):
    write_annotations(tmp_path, {"ES2002a": {"A": {"segments": [say(1, "kept"), say(3, "two lost")]}}})
    path = tmp_path / "annotations/segments/ES2002a.A.segments.xml"
    path.write_text(path.read_text().replace("words2)", "words9)"))
    pieces, summary = prepare(tmp_path)
    assert [piece.text for piece in pieces] == ["kept"]
    assert summary["dropped_segments"]["words that belong to no segment"]["words"] == 2


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_resaved_files_read_the_same(tmp_path, encoding):
    clean, _ = prepare(tmp_path, {"A": {"segments": [say(1, "caf\u00e9 time .")], "movement": [(0, 9, "sit")]}})
    for path in tmp_path.glob("annotations/*/*.xml"):
        text = path.read_text("latin-1").replace("ISO-8859-1", encoding).replace("\n", "\r\n\r\n\t")
        path.write_bytes(text.encode("utf-8-sig" if encoding == "UTF-8" else encoding))
    assert prepare(tmp_path)[0] == clean
    assert clean[0].text == "caf\u00e9 time"


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_TOTAL_BYTES", "MAX_ENTRIES"])
def test_an_archive_past_a_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch, limit):
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as packed:
        packed.writestr(MEETINGS, "not XML")
        packed.writestr(WORDS, "not XML")
    monkeypatch.setattr(archive, limit, 1)
    with pytest.raises(InputError, match=r"big.zip.*the limit is 1"):
        archive.Archive(tmp_path / "big.zip")


def test_what_is_not_an_archive_of_annotations_is_refused(tmp_path):
    (tmp_path / "half.zip").write_bytes(b"PK\x03\x04")
    for name, message in (("half.zip", "only part of one"), ("absent.zip", "No such file"), (".", "has no corpusRes")):
        with pytest.raises(InputError, match=message):
            archive.Archive(tmp_path / name)

import pytest

from farfield.corpus.stm import read_stm
from farfield.corpus.tables import Problems
from farfield.corpus.wording import tidy


def read(tmp_path, *lines):
    (tmp_path / "m.stm").write_text("\n".join(lines))
    return read_stm(tmp_path / "m.stm", problems := Problems()), problems


@pytest.mark.parametrize(
    ("line", "speaker", "text"),
    [
        ("m\t1\tSpeaker 1\t2.5\t5\thello there", "Speaker 1", "hello there"),
        ("m 1 Speaker 1 2,5 5,0 hello", "Speaker 1", "hello"),
        ("m 1 Ann van Lee 2.5 5 20 people", "Ann van Lee", "20 people"),
        ("m 1 a\t2.5 5\t{ { you / ye } all / y'all } {b/c} { @ / d } and/or", "a", "you all b and/or"),
        (r"m 1 a 2.5 5 <o,f0,male> one;tag;other (uh) a\;b {noise}", "a", "one uh a;b {noise}"),
        ("m 1 a 2.5 5 <unk> one", "a", "<unk> one"),
    ],
)
def test_stm_lines(tmp_path, line, speaker, text):
    (found,), problems = read(tmp_path, ";; comment", "file channel speaker start end text", line)
    assert (found.speaker, found.start, found.end, found.text, problems) == (speaker, 2.5, 5, text, [])


def test_labels_and_names_are_judged_by_the_whole_file(tmp_path):
    lines, _ = read(tmp_path, "m 1 Ann 2 0.5 1.5 <o, far> a", "m 1 Ann 3 4.5 5.5 <noise> b", "m 1 c 1 5 <> 20 men")
    assert [(one.speaker, one.labels, one.text) for one in lines] == [
        ("Ann 2", ("o", "far"), "a"),
        ("Ann 3", ("noise",), "b"),
        ("c", (), "20 men"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("m 1 Ann 2 2.5 5.3 hello", "part of the speaker's name 'Ann 2'"),
        ("m 1 a 1 2 { a / b", "braces"),
        ("m 1 a 1 2 a } b {", "braces"),
        ("m 1 a 1 2 " + "{ " * 2000 + "} " * 2000, "braces"),
        ("m 1 a soon 2 hello", "the start is 'soon'"),
        ("m a 1 2", "expected 'recording channel"),
    ],
)
def test_faulty_stm_lines_name_the_cause(tmp_path, line, cause):
    lines, (problem,) = read(tmp_path, "m 1 b 0 1 fine", line)
    assert len(lines) == 1 and "m.stm:2: " in problem and cause in problem


@pytest.mark.parametrize(
    ("written", "form", "tidied"),
    [
        ("«Où est-ce, l\u2019e\u0301té ?» Straße… I.", "words", "où est-ce l'été straße i"),
        ("the t. v.s =1+1 3.5 1,000 5 % r&d 'cause th-", "words", "the t. v.s =1+1 3.5 1,000 5 % r&d 'cause th-"),
        ("Good [door slams] morning,<PName>. {NOISE} a < b > c", "words", "good morning a < b > c"),
        (
            "Well\u2014no...yes,so - (maybe) \u2018it isn\u2019t\u2019 'fine'",
            "words",
            "well no yes so maybe it isn't fine",
        ),
        ("今天<sil>开会[laughs]\uff0c用OK键\u3002", "characters", "今 天 开 会 用 ok 键"),
        ("IŞIK, [noise] var.", "verbatim", "IŞIK, [noise] var."),
    ],
)
def test_tidying_leaves_the_spoken_words(written, form, tidied):
    assert tidy(written, form) == tidied == tidy(tidied, form)


def test_an_stm_file_from_a_spreadsheet(tmp_path):
    header = "Start (s);End (s);Speaker;File;Channel;Label;Text;Notes"
    (line,), _ = read(tmp_path, header, '0,5;2;Zoe\u0308 2;m;1;far;"""Yes"", it is";checked')
    assert (*line[1:7], line.text) == ("m", "1", "Zo\u00eb 2", 0.5, 2, ("far",), '"Yes", it is')

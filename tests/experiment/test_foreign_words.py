"""Others' hypotheses, in each format, as a decode of a test set."""

import json
import random

import pytest

from farfield.corpus.manifests import Segment, write_segments
from farfield.decode.hypotheses import read_hypotheses, read_summary
from farfield.errors import InputError
from farfield.experiment.foreign_words import BY_REFERENCE, import_hypotheses


def segment(name, meeting, speaker, start, end, text):
    return Segment(name, meeting, speaker, round(16_000 * start), round(16_000 * end), text)


TEST = [segment("a", "m", "ann", 1, 4, "one two three"), segment("b", "m", "bob", 3, 6, "four five six")]
CORPUS = [*TEST, segment("c", "m", "ann", 5.5, 8, "seven eight"), segment("d", "other", "bob", 0, 1, "nine")]
HEARD = {"a": "one too three", "b": "four five sex"}
WORDS = [("ann", 1, "One"), ("ann", 2, "too"), ("ann", 3.3, "three."), ("bob", 3.1, "four"), ("bob", 4, "five")]
WORDS += [("bob", 5.5, "sex"), ("ann", 5.6, "seven"), ("ann", 7, "eight"), ("ann", 20, "far")]
TURNS = [("m", "x", 1, 4, "One too three."), ("m", "y", 3, 6, "four [noise] five sex"), ("m", "x", 5.5, 8, "seven")]
KEYS = ("session_id", "speaker", "start_time", "end_time", "words")


def imported(folder, name, text, turns="given", test=TEST, corpus=CORPUS):
    (folder / name).write_bytes(text.encode())
    write_segments(folder / "test.jsonl.gz", test)
    write_segments(folder / "all.jsonl.gz", corpus)
    import_hypotheses(folder / name, folder / "test.jsonl.gz", folder / "all.jsonl.gz", "words", turns, folder)
    heard = {key: words and " ".join(word.text for word in words) for key, words in read_hypotheses(folder).items()}
    return heard, read_summary(folder)[BY_REFERENCE]


@pytest.mark.parametrize(
    ("name", "text", "by_reference"),
    [
        ("text", "\ufeffd nine\r\nbob-b four five <unk> sex\r\n\r\nA One too three.\r\n", 0),
        ("x.ctm", "".join(f"{k} 1 {n}.0 0.5 {w}\n" for k in HEARD for n, w in enumerate(HEARD[k].split())), 0),
        ("x.ctm", "".join(f"M {who} {start} 0.2 {word}\n" for who, start, word in WORDS), 0),
        ("x.ctm", "".join(f"m 1 {start} 0.2 {word}\n" for _, start, word in WORDS), 4),
        ("x.stm", "".join("{} 1 {} {} {} {}\n".format(*turn) for turn in TURNS), 0),
        ("x.json", json.dumps([dict(zip(KEYS, turn, strict=True)) for turn in TURNS]), 0),
    ],
    ids=range(6),
)
def test_every_format_gives_the_same_decode(tmp_path, name, text, by_reference):
    assert imported(tmp_path, name, text) == (HEARD, by_reference)


def test_a_segment_that_a_text_lacks_has_failed_and_one_without_ctm_lines_is_empty(tmp_path):
    assert imported(tmp_path, "text", "a one")[0] == {"a": "one", "b": None}
    assert imported(tmp_path, "x.ctm", "a 1 0.0 0.5 one")[0] == {"a": "one", "b": []}


def test_right_words_in_overlapped_speech_find_their_segments(tmp_path):
    rng, segments, lines = random.Random(0), [], []
    for number in range(60):
        start, words = 2 * number + rng.random(), [f"w{number}x{n}" for n in range(rng.randint(2, 9))]
        segments.append(segment(f"s{number}", "m", f"p{number % 3}", start, start + len(words) / 2, " ".join(words)))
        lines += [f"m 1 {start + n / 2:.2f} 0.45 {word}\n" for n, word in enumerate(words)]
    heard, by_reference = imported(tmp_path, "x.ctm", "".join(lines), test=segments[::2], corpus=segments)
    assert heard == {one.id: one.text for one in segments[::2]} and by_reference > 50


@pytest.mark.parametrize(
    ("name", "text", "turns", "message"),
    [
        ("text", "a one\nz two", "given", "text:2: the corpus has no utterance 'z'"),
        ("text", "d nine", "given", "has no words for the test part"),
        ("x.json", '[{"session_id": "m", "speaker": "x", "words": "one"}]', "given", "has no times"),
        ("x.rttm", "", "given", "RTTM has no words"),
        ("x.ctm", "m 1 1.0 0.5 one", "estimated", "needs STM or SegLST"),
        ("x.stm", "m 1 x 1 2 one", "estimated", "needs whole meetings"),
    ],
)
def test_a_file_that_cannot_be_this_sets_is_refused(tmp_path, name, text, turns, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, name, text, turns)

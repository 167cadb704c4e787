import html
import json
import re

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farfield import TimedWord, Transcript, TranscriptSegment
from farfield.corpus.stm import read_stm
from farfield.corpus.tables import Problems
from farfield.decode.hypotheses import Word
from farfield.transcribe.subtitles import cues
from farfield.transcribe.transcript import timed_words

SECOND = 16_000


def spoken(text, speaker="Ann", start=0.0, pace=0.3):
    words = [
        TimedWord(one, start + pace * i, start + pace * (i + 1), one.lower()) for i, one in enumerate(text.split())
    ]
    return TranscriptSegment(speaker, start, words[-1].end, tuple(words))


def written(transcript, path):
    transcript.write(path)
    return path.read_text()


def test_people_get_the_written_words_and_scorers_the_plain_ones(tmp_path):
    forms = [("pay", "Pay"), ("twelve", "$12."), ("dollars", "")]
    words = timed_words(Word(text, i * SECOND, (i + 1) * SECOND, form) for i, (text, form) in enumerate(forms))
    transcript = Transcript("my talk", (TranscriptSegment("Ann Lee", 0, 3.5, words),))
    assert {
        ending: written(transcript, tmp_path / f"a.{ending}") for ending in ("txt", "srt", "vtt", "stm", "ctm", "rttm")
    } == {
        "txt": "0.000 3.500 Ann Lee: Pay $12.\n",
        "srt": "1\n00:00:00,000 --> 00:00:03,500\nAnn Lee: Pay $12.\n\n",
        "vtt": "WEBVTT\n\n00:00:00.000 --> 00:00:03.500\nAnn Lee: Pay $12.\n\n",
        "stm": "my_talk 1 Ann_Lee 0.000 3.500 pay twelve dollars\n",
        "rttm": "SPEAKER my_talk 1 0.000 3.500 <NA> <NA> Ann_Lee <NA> <NA>\n",
        "ctm": "my_talk 1 0.000 1.000 pay\nmy_talk 1 1.000 1.000 twelve\nmy_talk 1 2.000 1.000 dollars\n",
    }
    (segment,) = json.loads(written(transcript, tmp_path / "a.json"))["segments"]
    assert (segment["text"], segment["plain"]) == ("Pay $12.", "pay twelve dollars")
    assert segment["words"][1] == {"word": "$12.", "start": 1, "end": 3, "plain": "twelve dollars"}
    assert json.loads(written(transcript, tmp_path / "a.SegLST.json")) == [
        {"session_id": "my_talk", "speaker": "Ann_Lee", "start_time": 0, "end_time": 3.5, "words": "pay twelve dollars"}
    ]


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.text("abé語.,", min_size=1, max_size=12) | st.just("語" * 130), *[st.floats(0, 9)] * 2),
        max_size=60,
    ),
    st.sampled_from([None, "A", "N" * 70]),
    st.sampled_from([0.03, 1]),
)
def test_cues_keep_their_limits_and_every_letter(spans, speaker, pace):
    words, at = [], 0.0
    for text, pause, seconds in spans:
        words.append(TimedWord(text, at + pace * pause, at := at + pace * (pause + seconds), text))
    found = cues(Transcript("r", (TranscriptSegment(speaker, 0, at, tuple(words)),)))
    for cue in found:
        assert len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 and 0 < cue.end - cue.start <= 7 + 1e-9
    assert all(one.end <= after.start + 0.0011 for one, after in zip(found, found[1:], strict=False))  # noqa: RUF007
    shown = "".join(re.sub(r"^\w+…?:|\s", "", "".join(cue.lines)) for cue in found)
    assert shown == "".join(word.text for word in words)


def test_cues_end_where_sentences_do():
    sentences = [
        "We met Mr. Smith at the station in the early morning.",
        "He had lost the drawings of the new remote control,",
        "and nobody at the office had thought to keep a copy.",
    ]
    found = cues(Transcript("r", (spoken(" ".join(sentences)),)))
    assert [" ".join(cue.lines) for cue in found] == [f"Ann: {sentence}" for sentence in sentences]


@pytest.mark.parametrize("ending", ["srt", "vtt"])
def test_ffmpeg_reads_the_cues(tmp_path, ending):
    transcript = Transcript("r", (spoken("so it goes " * 30, start=3599), spoken("Yes.", "Bo", 3601)))
    transcript.write(path := tmp_path / f"a.{ending}")
    with av.open(path) as container:
        packets = [(float(one.pts * one.time_base), bytes(one).decode()) for one in container.demux() if one.size]
    assert (
        packets == [(pytest.approx(cue.start), "\n".join(cue.lines)) for cue in cues(transcript)] and len(packets) > 4
    )


def test_names_and_words_stay_text(tmp_path):
    transcript = Transcript("my talk", (spoken("<unk> a;b { -->", "<i>Ann</i> {\\an8}", pace=0.25),))
    for ending, row, markups in (("srt", 2, ("<", "-->", "{\\")), ("vtt", 3, ("<", "-->"))):
        cue = written(transcript, tmp_path / f"out.{ending}").splitlines()[row]
        assert not any(markup in cue for markup in markups)
        assert html.unescape(cue).replace("\N{WORD JOINER}", "") == "<i>Ann</i> {\\an8}: <unk> a;b { -->"
    transcript.write(tmp_path / "out.stm")
    (line,) = read_stm(tmp_path / "out.stm", Problems())
    assert (line.recording, line.speaker, line.end, line.text) == (
        "my_talk",
        "<i>Ann</i>_{\\an8}",
        1,
        "<unk> a;b [ -->",
    )

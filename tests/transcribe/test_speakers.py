"""Who said what, with a diariser whose turns and faults are known."""

import meeteval
import numpy as np
import pytest
from whistles import SECOND, Listener, whistle

from farfield import InputError, TimedWord, Transcriber
from farfield.corpus.manifests import Segment
from farfield.diarize.method import DiarizationMethod
from farfield.recognisers.finding import FoundModel
from farfield.recognisers.recogniser import Needs
from farfield.transcribe import transcriber
from farfield.transcribe.speakers import by_speaker


class Told(DiarizationMethod):
    turns: list[tuple[str, float, float]]

    def find_turns(self, audio, context, speakers):
        allowed = list(dict.fromkeys(name for name, *_ in self.turns))[: speakers.most]
        return [(name, round(a * SECOND), round(b * SECOND)) for name, a, b in self.turns if name in allowed]


@pytest.fixture(autouse=True)
def listener(monkeypatch):
    monkeypatch.setattr(transcriber, "find_model", lambda *_: FoundModel(Listener()))


def meeting(channels):
    """Two talkers in two places take three turns: the samples, the turns, and each turn's text."""
    pieces, turns, texts, at = [], [], [], 0
    for seed, (name, delay) in enumerate([("ann", 1), ("bo", -2), ("ann", 1)]):
        samples, words = whistle(5, seed, lead=0.6)
        pieces.append([np.roll(samples, delay * channel) for channel in range(channels)])
        turns.append((name, at + words[0][1], at + words[-1][2]))
        texts.append(" ".join(text for text, *_ in words))
        at += len(samples) / SECOND
    samples = np.hstack(pieces)
    return samples + 1e-3 * np.random.default_rng(0).normal(size=samples.shape), turns, texts


def transcribed(samples, turns, **options):
    return Transcriber(diarizer=Told(turns=turns), any_sound=True, **options)(samples, SECOND)


@pytest.mark.parametrize("channels", [1, 3])
def test_each_turn_has_its_speaker_and_words_and_meeteval_reads_them(tmp_path, channels):
    samples, turns, texts = meeting(channels)
    transcript = transcribed(samples, turns)
    assert [(one.speaker[-1], one.text) for one in transcript.segments] == list(zip("121", texts, strict=True))
    np.testing.assert_allclose(
        [(one.start, one.end) for one in transcript.segments], [one[1:] for one in turns], atol=0.1
    )
    lines = (f"recording 1 {name} {a:.2f} {b:.2f} {text}\n" for (name, a, b), text in zip(turns, texts, strict=True))
    (tmp_path / "truth.stm").write_text("".join(lines).replace(texts[1], texts[1] + " more"))
    for ending in ("seglst.json", "stm"):
        transcript.write(path := tmp_path / f"out.{ending}")
        assert meeteval.wer.tcpwer(tmp_path / "truth.stm", path, collar=1)["recording"].errors == 1
    transcript.write(tmp_path / "out.rttm")
    assert [line.speaker_id for line in meeteval.io.load(tmp_path / "out.rttm")] == ["speaker1", "speaker2", "speaker1"]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kept", [[0, 1], []])
def test_speech_that_the_diariser_misses_is_still_written(channels, kept):
    samples, turns, texts = meeting(channels)
    assert transcribed(samples, [turns[at] for at in kept]).text == " ".join(texts)


def test_a_turn_that_is_too_long_doubles_no_word():
    samples, turns, texts = meeting(3)
    turns[0] = ("ann", turns[0][1], turns[1][2])
    assert [word.text for word in transcribed(samples, turns).words] == " ".join(texts).split()


def test_the_count_reaches_the_diariser_and_a_lone_speaker_has_no_label(tmp_path):
    samples, turns, texts = meeting(1)
    transcribed(samples, turns, speakers=1).write(tmp_path / "one.txt")
    assert (tmp_path / "one.txt").read_text().splitlines() == texts
    assert transcribed(samples, turns, diarize=False).speakers == ()
    assert Transcriber(any_sound=True)(samples, SECOND, turns=[(0, 3, "given")]).speakers == ("given",)
    with pytest.raises(InputError, match="--speakers is for finding"):
        Transcriber(speakers=2, diarize=False)


def test_in_overlap_a_speaker_changes_where_a_sentence_ends():
    words = [TimedWord(text, at, at + 1, text) for at, text in enumerate(["So", "we", "agree.", "Not", "at", "all."])]
    turns = [Segment("", "m", name, a * SECOND, b * SECOND, "") for name, a, b in (("a", 0, 5), ("b", 1, 6))]
    assert by_speaker(words, turns) == {"a": words[:3], "b": words[3:]}


class Skipper(Listener):
    """Like a transducer, it passes over the middle of a long segment."""

    def needs(self):
        return Needs(skips_speech=True)

    def recognise(self, utterances):
        return {
            name: words[:5] + words[5 + 6 * (len(words) > 15) :]
            for name, words in super().recognise(utterances).items()
        }


def test_what_a_transducer_skips_is_given_to_it_again(monkeypatch):
    monkeypatch.setattr(transcriber, "find_model", lambda *_: FoundModel(Skipper()))
    samples, truth = whistle(20)
    words = Transcriber(diarize=False, any_sound=True)(samples, SECOND).words
    assert len(words) == len(truth) and [word.text for word in words[6:10]] == [text for text, *_ in truth[6:10]]

import numpy as np
import pytest

from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Word, texts
from farfield.decode.leaks import without_leaks
from farfield.decode.margins import with_margins

SECOND, STEP = 16_000, 6400


def cleaned(said, recognised, leak=0.3, speakers="ab"):
    """A talker has a letter for each step of time, or a space for silence. A stream holds `leak` of the other."""
    rng = np.random.default_rng(0)
    voices = [np.repeat([letter != " " for letter in one], STEP) * rng.normal(size=STEP * len(one)) for one in said]
    streams = [own + leak * np.roll(other, 20) for own, other in (voices, voices[::-1])]
    segments = [
        Segment(str(i), "m", speaker, SECOND, SECOND + len(voices[0]), "") for i, speaker in enumerate(speakers)
    ]
    hypotheses = {
        str(i): [
            Word(letter, SECOND + at * STEP + 800 * i, SECOND + (at + 1) * STEP)
            for at, letter in enumerate(one)
            if letter != " "
        ]
        for i, one in enumerate(recognised)
    }
    found = texts(without_leaks(segments, hypotheses, lambda segment: streams[int(segment.id)][None]))
    return ["".join(words) for words in found.values()]


@pytest.mark.parametrize(
    ("said", "recognised", "expected"),
    [
        (["abcde ", "     y"], ["abcde ", "  c  y"], ["abcde", "y"]),
        (["  c   ", "xy  zw"], ["  c   ", "xyc zw"], ["c", "xyzw"]),  # the longer turn is not always right
        (["abcde ", "     y"], ["abcde ", "abXdey"], ["abcde", "y"]),  # a misheard word goes with its neighbours
        (["abc   ", "   def"], ["abcd  ", "  cdef"], ["abc", "def"]),  # both ways at a change of talker
        (["abyde ", "  y   "], ["abyde ", "  y   "], ["abyde", "y"]),  # both do say it
        (["ay    ", "    y "], ["ay    ", "    y "], ["ay", "y"]),
    ],
)
def test_a_word_stays_with_whoever_said_it(said, recognised, expected):
    assert cleaned(said, recognised) == expected


def test_without_separation_the_longer_turn_keeps_a_word_and_one_talker_is_no_pair():
    assert cleaned(["      ", "abcdef"], ["  cd  ", "abcdef"], leak=1) == ["", "abcdef"]
    assert cleaned(["      ", "abcdef"], ["  cd  ", "abcdef"], speakers="aa") == ["cd", "abcdef"]


def test_margins_stay_in_the_recording_and_join_only_one_speakers_turns():
    turns = [Segment("", "m", *turn, "") for turn in (("a", 100, 9000), ("a", 15_000, 20_000), ("b", 21_000, 30_000))]
    found = [(one.speaker, one.start, one.end) for one in with_margins(turns, 32_000)]
    assert found == [("a", 0, 24_000), ("b", 17_000, 32_000)]

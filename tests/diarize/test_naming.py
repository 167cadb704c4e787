"""Names for pieces whose voices and places are made up, and so known."""

from dataclasses import replace

import numpy as np
import pytest

from farfield.diarize.groups import Clue
from farfield.diarize.method import SpeakerCount
from farfield.diarize.naming import name_pieces
from farfield.diarize.places import Position
from farfield.diarize.segmentation import FRAME_RATE, Windows
from farfield.diarize.stretches import Stretch
from farfield.diarize.voices import VoiceScale, unit

BINS, CHANNELS, SIZE = 12, 4, 128


class Meeting:
    def __init__(self, seed, talkers):
        self.rng, self.frame, self.clues, self.talkers = np.random.default_rng(seed), 0, [], {}
        self.voices = unit(self.rng.normal(size=(talkers, SIZE)))
        self.muffled = unit(self.rng.normal(size=SIZE))  # what any voice sounds like from under another
        self.seats = np.exp(2j * np.pi * self.rng.random((talkers, BINS, CHANNELS)))

    def say(self, talker, seconds, muffled=False):
        noise = self.rng.normal(size=(BINS, CHANNELS, 2)) @ [1, 1j]
        seat = self.seats[talker] + (0.6 if muffled else 0.1) * noise
        field = np.broadcast_to(np.eye(CHANNELS, dtype=complex), (BINS, CHANNELS, CHANNELS))
        voice = 0.3 * self.voices[talker] + self.muffled if muffled else self.voices[talker]
        voice = unit(voice + unit(self.rng.normal(size=SIZE)) / np.sqrt(seconds))
        stretch = Stretch(self.frame, np.ones(round(seconds * FRAME_RATE), np.float32))
        self.clues.append(Clue(stretch, voice, seconds, Position(seat[..., None] * seat[:, None].conj(), field)))
        self.talkers[stretch.start], self.frame = talker, stretch.end + 10

    def named(self):
        """For each name, whose its pieces truly are."""
        names = name_pieces(self.clues, Windows(), VoiceScale(0, 0.75), SpeakerCount())
        return [[self.talkers[stretch.start] for stretch in stretches] for stretches in names]


@pytest.mark.parametrize("seed", range(3))
def test_the_unclear_scraps_of_a_long_meeting_go_to_their_talkers(seed):
    meeting = Meeting(seed, 4)
    for turn in range(120):
        meeting.say(turn % 4, meeting.rng.uniform(2, 6))
        if turn % 3 == 0:
            meeting.say(meeting.rng.integers(4), meeting.rng.uniform(0.6, 1.2), muffled=True)
    names = meeting.named()
    assert len(names) == 4
    assert sum(np.bincount(talkers).max() for talkers in names) >= 0.97 * len(meeting.clues)


def test_a_talker_who_only_makes_short_remarks_from_one_seat_has_a_name():
    meeting = Meeting(0, 3)
    for turn in range(40):
        meeting.say(turn % 2, 5)
        if turn % 5 == 0:
            meeting.say(2, 0.8)
    assert sorted(map(set, meeting.named()), key=min) == [{0}, {1}, {2}]


@pytest.mark.parametrize("places", [True, False], ids=["array", "one channel"])
def test_a_talker_who_sounds_different_from_far_off_keeps_one_name_in_a_long_meeting(places):
    meeting = Meeting(0, 4)
    meeting.voices[3] = unit(
        meeting.voices[0] + 0.65 * unit(meeting.rng.normal(size=SIZE))
    )  # the first talker, standing
    for turn in range(120):
        meeting.say(turn % 3 or 3 * (turn // 24 % 2), 4)
    if not places:
        meeting.clues = [replace(clue, position=None) for clue in meeting.clues]
    assert sorted(map(set, meeting.named()), key=min) == [{0, 3}, {1}, {2}]


def test_two_talkers_who_hold_long_talks_in_turn_have_two_names():
    meeting = Meeting(0, 2)
    meeting.voices[1] = unit(meeting.voices[0] + 2.7 * unit(meeting.rng.normal(size=SIZE)))
    for turn in range(40):
        meeting.say(turn // 20, 4)
    assert sorted(map(set, meeting.named()), key=min) == [{0}, {1}]


def test_like_voices_from_like_places_that_keep_taking_turns_have_two_names():
    meeting = Meeting(0, 2)
    meeting.voices[1] = unit(meeting.voices[0] + 1.1 * unit(meeting.rng.normal(size=SIZE)))
    meeting.seats[1] = meeting.seats[0] + 0.75 * meeting.seats[1]
    for turn in range(60):
        meeting.say(turn % 2, 4)
    assert sorted(map(set, meeting.named()), key=min) == [{0}, {1}]

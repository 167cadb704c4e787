from pathlib import Path

import pytest

from farfield.errors import InputError
from farfield.frontend.pairing import recording_of
from farfield.frontend.rttm import read_rttm, read_turns


def written(tmp_path, *lines):
    (tmp_path / "rttm").write_text("\n".join(lines))
    return tmp_path / "rttm"


@pytest.mark.parametrize(
    ("line", "recording", "speaker"),
    [
        ("SPEAKER m 1 1.5 2 <NA> <NA> a 1e-05 <NA>", "m", "a"),
        ("SPEAKER m 1 1,5 2,0 <NA> <NA> a 0,9", "m", "a"),
        ("SPEAKER m 1 1.5 2 <NA> <NA> 7 1 <NA>", "m", "7"),
        ("SPEAKER m 1 1.5 2 <NA> <NA> Speaker 1 <NA>", "m", "Speaker 1"),
        ("SPEAKER m 1 1.5 2 <NA> <NA> Ann 2 <NA> <NA>", "m", "Ann 2"),
        ("SPEAKER my talk 2 1 1.5 2 <NA> <NA> Ann van Lee", "my talk 2", "Ann van Lee"),
        ("SPEAKER\tm\t1\t1.5\t2\t<NA>\t<NA>\tAnn 2\t87\t<NA>", "m", "Ann 2"),
        ("SPEAKER m 1 1.5 2 <NA> <NA> \x1bann", "m", "ann"),
    ],
)
def test_names_with_spaces_and_confidences(tmp_path, line, recording, speaker):
    (turn,) = read_rttm(written(tmp_path, "# comment", line))[recording]
    assert (turn.speaker, turn.start, turn.end) == (speaker, 24_000, 56_000)


def test_speakers_are_not_merged_in_silence(tmp_path):
    with pytest.raises(InputError, match="rttm:2: '1' may be a confidence, or part of the speaker's name 'Ann 1'"):
        read_rttm(written(tmp_path, *(f"SPEAKER m 1 {n} 1 <NA> <NA> Ann {n} <NA>" for n in (0, 1))))


@pytest.mark.parametrize(
    ("files", "recordings", "found"),
    [
        ("tuesday.wav", "monday", None),
        ("monday_3.wav", "monday", None),
        ("monday_3.ch1.wav monday_3.ch2.wav", "monday", None),
        ("monday_evening.wav", "monday", None),
        ("monday.wav", "monday_3", None),
        ("monday_3.wav", "monday monday_3", "monday_3"),
        ("monday_1.wav monday_2.wav", "monday tuesday", "monday"),
        ("Monday.WAV", "audio/monday.wav", "audio/monday.wav"),
        ("ES2002a.Array1-01.wav ES2002a.Array1-02.wav", "ES2002a.Mix-Headset ES2002b", "ES2002a.Mix-Headset"),
        ("S02_U02.CH1.wav", "S02_U01 S02_U02", "S02_U02"),
        ("ZOOM0001_Tr1.WAV ZOOM0001_Tr2.WAV", "ZOOM0002", None),
        ("ch1.wav", "monday", "monday"),
        ("ann.m4a bob.m4a", "monday", "monday"),
        ("tuesday/ch1.wav tuesday/ch2.wav", "monday tuesday", "tuesday"),
        ("ch1.wav", "monday tuesday", None),
        ("tuesday.wav", "<NA>", "<NA>"),
    ],
)
def test_audio_is_paired_by_its_name(files, recordings, found):
    assert recording_of(list(map(Path, files.split())), recordings.split()) == found


def test_another_meeting_is_refused_unless_it_is_asked_for(tmp_path):
    path, audio = written(tmp_path, "SPEAKER monday 1 0 1 <NA> <NA> a"), [Path("tuesday.wav")]
    with pytest.raises(InputError, match=r"describes 'monday', but tuesday.wav .* --recording"):
        read_turns(path, audio)
    with pytest.raises(InputError, match="describes 'monday', and not 'sunday'"):
        read_turns(path, audio, "sunday")
    assert len(read_turns(path, audio, "monday")) == 1

"""`steered8`, and the movement labels."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from array_scenes import RATE, snr, with_noise, write_channels
from direction_scenes import CIRCLE, heard, voice, walking

from farfield.audio.geometry import load_array
from farfield.corpus.manifests import Recording, Segment, Source, read_segments, write_recordings, write_segments
from farfield.errors import InputError
from farfield.frontend.chain import load_frontend
from farfield.frontend.enhance import enhance_samples
from farfield.frontend.movement import label_segments, sway
from farfield.score.movement import confusions, movement_table
from farfield.settings import RECIPE_DIR

AMI = load_array("ami")


def at(start, samples, seconds):
    return np.pad(samples, [(0, 0), (round(start * RATE), round((seconds - start) * RATE) - samples.shape[1])])


def test_steered8_needs_geometry_and_no_oracle():
    assert not load_frontend("steered8").needs_activity
    with pytest.raises(InputError, match="needs the microphones' positions"):
        enhance_samples("steered8", np.zeros((8, RATE)))


def test_the_beam_follows_a_raised_talker_and_then_a_walker():
    clean = at(0.5, heard(voice(2), CIRCLE, 100, 45), 7) + at(3, walking(voice(4, 1), CIRCLE, 320, 400), 7)
    [output] = enhance_samples("steered8", with_noise(clean, 10), AMI)
    for part in (slice(0, 5 * RATE // 2), slice(3 * RATE, None)):
        assert snr(output[part], clean[:, part]) > 15  # eight microphones can add 9 dB to the 10


def test_without_a_source_one_channel_is_given_with_a_warning(caplog):
    noise = np.random.default_rng(0).normal(size=(8, RATE)).astype(np.float32)
    assert (enhance_samples("steered8", noise, AMI) == noise).all(axis=1).any()
    assert "no source was found" in caplog.text


def test_sway_sees_through_jitter():
    jitter, swing = np.random.default_rng(0).normal(size=4000), 2 * np.sqrt(2) * np.sin(np.arange(4000) / 20)
    assert sway(180 + jitter, np.ones(4000)) < 0.25
    assert sway(180 + jitter + swing, np.ones(4000)) == pytest.approx(2, abs=0.05)


def test_no_tracks_or_no_segments():
    assert label_segments([], [Segment("a", "m", "A", 0, RATE, "")]) == {"a": "unlabelled"}
    assert label_segments([], []) == {}


def test_labels_from_audio_to_the_table(tmp_path):
    # Speaker, start, end, first and last azimuth, label. B walks within a turn of A, and is the louder. D is not heard.
    turns = [
        (0, 0.5, 6.5, 30, 30, "still"),
        (1, 1.5, 5.5, 170, 195, "moving"),
        (2, 7, 9, 270, 270, "still"),
        (3, 7.5, 8.5, 100, 100, "unlabelled"),
        (0, 9.5, 12, 5, -5, "moving"),
        (1, 14, 15, 195, 195, "unlabelled"),  # after the audio ends
    ]
    times, samples, segments = np.arange(0, 12, 0.032), 0, []
    mouths = np.zeros((4, len(times), 3))
    for index, (speaker, start, end, first, last, _) in enumerate(turns):
        segments.append(Segment(f"s{index}", "m", "ABCD"[speaker], round(start * RATE), round(end * RATE), "", speaker))
        angles = np.radians(np.interp(times, [start, end], [first, last]))
        mouths[speaker, times >= start] = np.transpose([np.cos(angles), np.sin(angles), 0 * angles])[times >= start]
        if speaker < 3 and end <= 12:
            samples += at(start, walking(voice(end - start, index), CIRCLE, first, last), 12) * (1 + speaker / 2)
    sources = tuple(Source(path, (row,)) for row, path in enumerate(write_channels(tmp_path, with_noise(samples, 25))))
    write_recordings(tmp_path / "array.jsonl.gz", [Recording("m", sources, RATE, 12 * RATE)])
    write_segments(tmp_path / "supervisions.jsonl.gz", segments)
    subprocess.run(
        [sys.executable, RECIPE_DIR / "steps/estimate_movement.py", tmp_path, "ami", tmp_path / "out"], check=True
    )
    manifest = tmp_path / "out/segments.jsonl.gz"
    assert [segment.movement for segment in read_segments(manifest)] == [turn[-1] for turn in turns]

    with pytest.raises(InputError, match="only a simulated corpus"):
        confusions(manifest, tmp_path)
    (tmp_path / "m").mkdir()
    np.savez(tmp_path / "m/truth.npz", times=times, headsets=[3, 2, 1, 0], positions=mouths[::-1])
    assert confusions(manifest, tmp_path) == {
        ("still", "still"): 2,
        ("moving", "moving"): 2,
        ("still", "unlabelled"): 2,
    }


def test_the_rates_in_the_table():
    counts = {("still", "still"): 6, ("still", "moving"): 1, ("still", "unlabelled"): 1}
    table = movement_table(Counter(counts | {("moving", "still"): 2, ("moving", "moving"): 2}))
    assert "| still | 6 | 1 | 1 | 75.0 % | 75.0 % |\n| moving | 2 | 2 | 0 | 66.7 % | 50.0 % |" in table
    assert "66.7 % of 12 segments, and 72.7 % of those labelled. Always giving the commoner class: 66.7 %" in table

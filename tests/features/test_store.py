import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_speech import new_dir

from farfield.corpus.manifests import Segment, write_segments
from farfield.features.pipeline import add_deltas, splice
from farfield.features.speech_moments import speech_moments
from farfield.features.store import FeatureSet, gather_features, write_features


def through_kaldi(command, frames):
    text = "one [\n" + "\n".join(" ".join(map(str, row)) for row in frames) + " ]\n"
    printed = subprocess.run([*command, "ark:-", "ark,t:-"], input=text, text=True, capture_output=True, check=True)
    return np.loadtxt(printed.stdout.replace("]", "").splitlines()[1:], ndmin=2)


def test_deltas_and_splicing_equal_kaldis_in_each_segment_and_stream(peer_program):
    frames, offsets = np.random.default_rng(0).normal(size=(700, 8)).astype(np.float32), np.array([0, 1, 4, 700])
    deltas, spliced = add_deltas(frames, offsets, streams=2), splice(frames, offsets, 3)
    for rows in map(slice, offsets, offsets[1:], strict=False):
        expected = [through_kaldi([peer_program("add-deltas")], stream) for stream in np.hsplit(frames[rows], 2)]
        np.testing.assert_allclose(deltas[rows], np.hstack(expected), atol=1e-5)
        command = [peer_program("splice-feats"), "--left-context=3", "--right-context=3"]
        np.testing.assert_allclose(spliced[rows], through_kaldi(command, frames[rows]), atol=1e-5)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_a_segment_never_sees_its_neighbours(lengths):
    offsets = np.cumsum([0, *lengths])
    frames = np.repeat(np.arange(len(lengths), dtype=np.float32), lengths)[:, None]
    np.testing.assert_allclose(add_deltas(frames, offsets, 1)[:, 1:], 0, atol=1e-6)
    assert (splice(frames, offsets, 2) == frames).all()


@pytest.mark.parametrize(("norm", "mean", "deviation"), [("none", 5, 3), ("cmn", 0, 3), ("cvn", 5, 1), ("cmvn", 0, 1)])
def test_each_speaker_is_normalised_by_the_parts_own_frames(tmp_path, norm, mean, deviation):
    rng = np.random.default_rng(0)
    segments = [Segment(f"u{i}", "m", "ab"[i % 2], i, i + 1, "x") for i in range(8)]
    items = [(one.id, rng.normal(*{"a": (5, 3), "b": (-40, 9)}[one.speaker], (9000, 2))) for one in segments]
    items[6] = ("u6", items[6][1] + 1000)  # the same speaker, but in another part
    write_features(items, {}, 2, new_dir(tmp_path / "meeting"))
    write_segments(tmp_path / "part.jsonl.gz", segments[:6])
    gather_features(tmp_path / "part.jsonl.gz", {"m": tmp_path / "meeting"}, new_dir(tmp_path / "part"))
    features = FeatureSet(tmp_path / "part")
    batches = features.batches()
    assert sorted(one.id for batch in batches for one in batch.segments) == [f"u{i}" for i in range(6)]
    frames = np.vstack([features.normalised(batch, norm) for batch in batches if batch.speaker == ("m", "a")])
    assert frames.mean(0) == pytest.approx(mean, abs=0.06)
    assert frames.std(0) == pytest.approx(deviation, abs=0.06)


@pytest.mark.parametrize("pauses", [0.15, 0.4, 0.8])
@pytest.mark.parametrize("noise", [-6.0, -30.0])
def test_the_moments_of_speech_follow_neither_the_share_of_pauses_nor_their_level(pauses, noise):
    rng = np.random.default_rng(0)
    frames = rng.normal([1, 2, -3], [0.5, 2, 3], (20_000, 3))
    silent = rng.random(len(frames)) < pauses
    frames[silent] = rng.normal([noise, 0, 0], 0.3, (silent.sum(), 3))
    np.testing.assert_allclose(speech_moments(frames, frames[:, 0]), [[1, 2, -3], [0.5, 2, 3]], atol=0.15)


def test_constant_frames_all_count_as_speech():
    np.testing.assert_allclose(speech_moments(np.full((3, 2), 0.1), np.full(3, 0.1)), [[0.1, 0.1], [0, 0]], atol=1e-6)

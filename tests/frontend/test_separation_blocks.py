"""WPE, mask MVDR, GSS and channel selection on recordings whose sources are known."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve
from separation_scenes import RATE, babble, error_db, meeting, response, sdr

from farfield.audio.reader import open_audio
from farfield.audio.signal import ArraySignal
from farfield.audio.stft import istft, stft
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend import gss
from farfield.frontend.block import Context
from farfield.frontend.channel_selection import ChannelSelection, measure_channels
from farfield.frontend.gss import Gss
from farfield.frontend.kernels.wpe import wpe
from farfield.frontend.mask_mvdr import MaskMvdr
from farfield.frontend.wpe import Wpe
from farfield.jobs import threads

SMALL = {"frame_size": 512, "hop": 128}
TURNS = [("a", 0, 3), ("b", 1.5, 5), ("a", 4, 7), ("c", 6, 9), ("b", 8, 10.5), ("a", 10, 12)]


def run(block, audio):
    return np.concatenate(list(block.process(ArraySignal(audio), Context(device="cpu"))), -1)


def separate(audio, activity, wanted=None, **settings):
    context = Context(activity=activity, wanted=activity if wanted is None else wanted, device="cpu")
    found = list(Gss(**settings).process_segments(ArraySignal(audio), context))
    assert sorted(segment.id for segment, _ in found) == sorted(segment.id for segment in context.wanted)
    return {segment.id: samples for segment, samples in found}


def gains(found, audio, segments, dry):
    return [sdr(found[s.id], dry[s.id]) - sdr(audio[0, s.start : s.end], dry[s.id]) for s in segments]


@pytest.fixture(scope="module")
def scene():
    return meeting(TURNS, 12)


@pytest.mark.parametrize("samples", [1, 300, 16_000, 50_001])
def test_blocks_of_frames_join_without_a_seam(samples):
    audio = np.random.default_rng(0).normal(size=(3, samples)).astype(np.float32)
    assert error_db(run(Wpe(taps=0, block_seconds=1), audio), audio) < -110


def test_a_recording_within_one_block_gets_offline_wpe(scene):
    audio = scene[0][:2, : 4 * RATE]
    offline = istft(wpe(stft(audio).transpose(2, 0, 1), 10, 2, 3).transpose(1, 2, 0), 4 * RATE)
    assert error_db(run(Wpe(block_seconds=4), audio), offline) < -80


def test_blockwise_wpe_removes_reverberation_right_after_a_boundary():
    audio, _, dry = meeting([("a", 0, 12)], 12, tail=0.5)
    found = run(Wpe(block_seconds=6), audio)
    for part in (slice(0, 6 * RATE), slice(6 * RATE, 7 * RATE)):
        assert sdr(found[0, part], dry["a0"][part]) > sdr(audio[0, part], dry["a0"][part]) + 4


def test_wpe_says_when_a_clip_is_too_short_for_its_taps(scene, caplog):
    clip = scene[0][:, RATE : RATE + 2000]
    assert error_db(run(Wpe(), clip), clip) < -100
    assert "for WPE's 10 taps; using 0" in caplog.text


def test_more_channels_than_fit_together_are_dereverberated_in_groups():
    audio = meeting([("a", 0, 1)], 1, channels=35)[0]
    block = Wpe(taps=1, wpe_iterations=1, **SMALL)
    np.testing.assert_array_equal(run(block, audio), np.vstack([run(block, audio[:18]), run(block, audio[18:])]))


def test_of_many_channels_the_best_are_chosen_and_named(caplog):
    audio, segments, _ = meeting([("a", 0, 1.5), ("b", 1, 2)], 2, channels=35)
    poor = np.arange(35) % 9 > 0
    audio[poor] += 0.03 * np.random.default_rng(0).normal(size=audio[poor].shape)
    found = separate(audio, segments, max_channels=4, **SMALL)
    assert "using the 4 least reverberant of 35 channels: 1, 10, 19, 28" in caplog.text
    np.testing.assert_equal(found, separate(audio[~poor], segments, **SMALL))
    assert run(MaskMvdr(iterations=1, **SMALL), audio[:, :8000]).shape == (1, 8000)
    assert "using the 32 least reverberant of 35" in caplog.text


def test_limits_are_refused_before_any_work():
    with pytest.raises(InputError, match="use shorter blocks"):
        run(Wpe(block_seconds=3600), np.broadcast_to(np.float32(0), (8, 3600 * RATE)))


@pytest.mark.parametrize("dead", [False, True])
def test_mask_mvdr_suppresses_a_noise_source_for_each_talker(dead):
    audio, segments, dry = meeting([("a", 0.5, 3), ("b", 4, 6.5)], 7, channels=5, tail=0)
    rng = np.random.default_rng(1)
    audio += fftconvolve(0.01 * rng.normal(size=(1, 7 * RATE)), response(rng, 5, 0), axes=1)[:, : 7 * RATE]
    found = run(MaskMvdr(), audio * (np.arange(5) >= dead)[:, None])[0]
    assert min(gains({s.id: found[s.start : s.end] for s in segments}, audio, segments, dry)) > 10
    assert 0.7 < found[segments[0].start : segments[0].end].std() / dry["a0"].std() < 1.2


@pytest.mark.parametrize(("channels", "least"), [(2, 3), (3, 6), (8, 8), (16, 8)])
def test_gss_separates_overlapping_talkers(channels, least):
    audio, segments, dry = meeting([("a", 0, 3), ("b", 1, 4)], 4.5, channels)
    assert min(gains(separate(audio, segments, taps=0, **SMALL), audio, segments, dry)) > least


def test_gss_separates_across_windows_and_in_pieces(scene):
    audio, segments, _ = scene
    assert min(gains(separate(audio, segments, context_seconds=1.5, taps=0), *scene)) > 4


def test_gss_hands_its_wpe_output_to_the_beamformer():
    scene = audio, segments, _ = meeting([("a", 0, 4), ("b", 3, 8)], 8, tail=0.5)
    with_wpe, without = (gains(separate(audio, segments, taps=taps), *scene) for taps in (10, 0))
    assert min(np.subtract(with_wpe, without)) > 1.5


def test_gss_shares_work_and_a_subset_needs_less_and_gives_the_same(scene, monkeypatch):
    audio, segments, _ = scene
    calls = []
    for owner, name in ((Gss, "dereverberate"), (gss, "guided_beamformers")):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, n=name, f=original: calls.append(n) or f(*given))
    settings = {"context_seconds": 2, "taps": 3, "iterations": 3, **SMALL}
    everything = separate(audio, segments, **settings)
    assert (calls.count("dereverberate"), calls.count("guided_beamformers")) == (3, 2)
    for segment in (segments[0], segments[4]):
        calls.clear()
        assert np.array_equal(separate(audio, segments, [segment], **settings)[segment.id], everything[segment.id])
        assert (calls.count("dereverberate"), calls.count("guided_beamformers")) == (2, 1)


def test_results_do_not_follow_the_number_of_threads(scene, monkeypatch):
    audio, segments = scene[0][:, : 5 * RATE], scene[1][:2]
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_threads", count)
        outputs = [run(Wpe(), audio), run(MaskMvdr(), audio), *separate(audio, segments).values()]
        results.append([*outputs, *measure_channels(ArraySignal(audio))])
    assert all(np.array_equal(*pair) for pair in zip(*results, strict=True))


def test_gss_puts_every_sample_of_any_segment_in_its_place():
    audio = np.random.default_rng(0).normal(size=(1, 7 * RATE + 5)).astype(np.float32)
    edges = [(0, 1), (0, 800), (255, 257), (1000, 7 * RATE + 5), (31_000, 33_000), (7 * RATE - 795, 7 * RATE + 5)]
    segments = [Segment(str(index), "m", "a", *edge, "") for index, edge in enumerate(edges)]
    found = separate(audio, segments, context_seconds=1, taps=0, iterations=1, **SMALL)
    for segment in segments:
        assert error_db(found[segment.id], audio[0, segment.start : segment.end]) < -70


def test_gss_reports_a_speaker_that_the_activity_lacks(scene):
    audio, segments, _ = scene
    found = separate(audio[:, : 5 * RATE], segments[:2], [segments[0], replace(segments[1], speaker="z")], taps=0)
    assert len(found["a0"]) == 3 * RATE
    assert "no 'z'" in str(found["b1"])


def test_gss_takes_more_speakers_than_channels_and_one_heard_for_50_ms():
    turns = [(f"s{index:02}", 0.3 * index, 0.3 * index + 0.4) for index in range(12)] + [("z", 4.2, 4.25)]
    audio, segments, _ = meeting(turns, 4.5)
    found = separate(audio, segments, taps=0, **SMALL)
    for segment in segments:
        assert 0.1 < found[segment.id].std() / audio[0, segment.start : segment.end].std() < 2


def select(audio, **settings):
    return ChannelSelection(**settings).process(ArraySignal(audio.astype(np.float32)), Context()).channels


def test_envelope_variance_ranks_by_reverberation_whatever_the_gain_or_dropouts():
    rng = np.random.default_rng(0)
    source = babble(rng, 12 * RATE)
    audio = np.array([fftconvolve(source, response(rng, 1, tail)[0])[: 12 * RATE] for tail in (1, 0.01, 3, 0.2)])
    audio *= np.array([[1], [0.2], [3], [1]])
    audio[2, RATE : 4 * RATE] = 0
    assert list(np.argsort(-measure_channels(ArraySignal(audio))[0])) == [1, 3, 0, 2]
    assert select(audio, keep=2) == (1, 3)
    assert select(audio) == (0, 1, 2, 3)


@pytest.mark.parametrize("fault", ["zeros", "offset", "hiss", "faint", "stops"])
def test_a_dead_channel_is_dropped_and_named(scene, fault, caplog):
    audio = scene[0].copy()
    hiss = audio.std() * np.random.default_rng(0).normal(size=audio.shape[1])
    stops = audio[1] * (np.arange(audio.shape[1]) < 2 * RATE)
    audio[1] = {"zeros": 0, "offset": 0.1, "hiss": hiss, "faint": 1e-3 * audio[1], "stops": stops}[fault]
    assert select(audio) == (0, 2, 3)
    assert "channel 2 " in caplog.text


def test_gss_separates_real_speech_in_a_measured_room(real_data):
    audio, segments, dry = np.zeros((8, 11 * RATE), np.float32), [], {}
    talkers = sorted((real_data / "librispeech" / "dev-clean").iterdir())
    for talker, place, start in zip(talkers, ("near_AnglA", "far_AnglB"), (RATE, 3 * RATE), strict=False):
        speech = np.concatenate([soundfile.read(path)[0] for path in sorted(talker.glob("*/*.opus"))[:3]])[: 7 * RATE]
        room = soundfile.read(real_data / "room_responses" / f"RIR_MediumRoom1_{place}.wav")[0].T
        room = room[:, np.abs(room[0]).argmax() - 16 :]
        image = fftconvolve(speech[None], room, axes=1)[:, : 11 * RATE - start]
        audio[:, start : start + image.shape[1]] += 0.05 * image / image.std()
        segments.append(Segment(place, "m", place, start, start + 7 * RATE, ""))
        dry[place] = speech
    assert min(gains(separate(audio, segments), audio, segments, dry)) > 5


def test_blocks_work_on_real_four_channel_recordings(real_data):
    """One recorded talker, joined halfway by a second: the same take with the array turned by half a circle."""
    take = open_audio(sorted((real_data / "respeaker" / "a180e20").rglob("*.wav"))[0]).read()
    length, start = take.shape[1], take.shape[1] // 2
    audio = np.pad(take, [(0, 0), (0, start)]) + np.pad(take[[2, 3, 0, 1]], [(0, 0), (start, 0)])
    segments = [Segment("a", "m", "a", 0, length, ""), Segment("b", "m", "b", start, start + length, "")]
    found = separate(audio, segments, taps=0, normalise=False)
    assert min(gains(found, audio, segments, {"a": take[0], "b": take[2]})) > 3
    assert select(take) == (0, 1, 2, 3)
    for block in (Wpe(), MaskMvdr()):
        output = run(block, take)[0]
        assert sdr(output, take[0]) > 3
        assert 0.3 < output.std() / take[0].std() < 1

"""`tracked` on a talker whose delays are known, and its post-filter against torch."""

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import fftconvolve
from separation_scenes import RATE, babble, error_db, meeting, sdr

from farfield.audio.geometry import load_array
from farfield.audio.signal import ArraySignal
from farfield.audio.stft import istft, stft
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend import post_filter
from farfield.frontend.block import Context
from farfield.frontend.calibration import calibrate
from farfield.frontend.chain import Frontend
from farfield.frontend.gss import Gss
from farfield.frontend.kernels.mask_beamformer import Target
from farfield.frontend.kernels.moving_beamformer import moving_beamformer
from farfield.frontend.kernels.shares import guided_shares
from farfield.frontend.post_filter_training import PostFilterNet, PostFilterSettings, train_post_filter
from farfield.frontend.talker_track import follow_talker
from farfield.frontend.tracked import Tracked
from farfield.localize.srp import plane_wave_delays

POSITIONS = np.array(load_array("ami").positions)
STEP = 12


def separate(block, audio, segments, wanted=None):
    context = Context(activity=segments, wanted=wanted or segments, device="cpu")
    return {segment.id: samples for segment, samples in block.process_segments(ArraySignal(audio), context)}


@pytest.fixture(scope="module")
def walk():
    """A talker who walks a third of the way round the array, in noise: spectra (F, D, T), and delays (T, D)."""
    rng = np.random.default_rng(0)
    dry = stft(np.pad(babble(rng, 5 * RATE), (RATE, 0))).T
    delays = RATE * plane_wave_delays(POSITIONS, np.linspace(20, 140, dry.shape[1]), 20)
    heard = dry[:, None] * np.exp(-1j * np.linspace(0, np.pi, len(dry))[:, None, None] * delays.T)
    noise = stft(0.02 * rng.normal(size=(8, 6 * RATE))).transpose(2, 0, 1)
    return (heard + noise).astype(np.complex64), dry, delays


@pytest.mark.parametrize("positions", [None, POSITIONS], ids=["no geometry", "geometry"])
def test_the_track_has_the_true_delays(walk, positions):
    spectrum, _, delays = walk
    frames = spectrum.shape[-1]
    [shares] = guided_shares([spectrum], np.arange(frames)[None] >= 60, [Target(0, 60, frames)], 5, None, 1)
    calibration = calibrate(ArraySignal(istft(spectrum.transpose(1, 2, 0), 6 * RATE)), positions, "walk")
    found = follow_talker(spectrum[..., 60:], shares, STEP, calibration, positions)
    true = delays[60 + STEP // 2 :: STEP]
    assert true.std(0).mean() > 1
    assert np.abs(found[: len(true)] - true).mean() < 0.25


def test_a_beam_along_the_track_gains_what_eight_microphones_can(walk):
    spectrum, dry, delays = walk
    mask = (np.abs(dry) ** 2 / (np.abs(dry) ** 2 + 0.15)).astype(np.float32)
    track = delays[np.minimum(np.arange(0, len(delays), 4) + 2, len(delays) - 1)].astype(np.float32)
    one_microphone = 10 * np.log10(0.02**2 * 384 * dry.size / np.sum(np.abs(dry) ** 2))
    assert error_db(moving_beamformer(spectrum, mask, track, 4), dry) < one_microphone - 7  # of 9 dB
    assert error_db(moving_beamformer(spectrum, mask, 0 * track, 4), dry) > one_microphone


@pytest.mark.parametrize(("channels", "kind"), [(2, "network"), (4, "mask"), (4, "none"), (12, "network")])
def test_still_talkers_are_separated_about_as_well_as_by_gss(channels, kind):
    audio, segments, dry = meeting([("a", 0, 2), ("b", 1, 3)], 3.3, channels)
    found, plain = (separate(block, audio, segments) for block in (Tracked(taps=0, post_filter=kind), Gss(taps=0)))
    for name, speech in dry.items():
        assert sdr(found[name], speech) > min(sdr(plain[name], speech) - 2, 10)


def test_pieces_join_and_a_subset_gives_the_same():
    audio, segments, dry = meeting([("a", 0, 5), ("b", 3, 6)], 6, channels=3)
    block = Tracked(taps=0, context_seconds=1, iterations=4)
    found = separate(block, audio, segments)
    assert sdr(found["a0"], dry["a0"]) > sdr(audio[0, : 5 * RATE], dry["a0"]) + 3
    assert np.array_equal(separate(block, audio, segments, segments[1:])["b1"], found["b1"])


def test_the_network_takes_reverberation_from_real_speech_in_a_room_that_it_has_not_heard(real_data):
    speech = soundfile.read(sorted((real_data / "librispeech/dev-clean/84").glob("*/*.opus"))[0])[0][: 5 * RATE]
    room = soundfile.read(real_data / "room_responses/RIR_LargeRoom2_far_AnglA.wav")[0].T[::2]
    heard = fftconvolve(speech[None], room[:, np.abs(room[0]).argmax() - 16 :], axes=1)[:, : len(speech)]
    audio = np.pad(heard, [(0, 0), (3 * RATE, 0)])
    audio += 0.2 * heard.std() * np.random.default_rng(0).normal(size=audio.shape)
    turn = Segment("a", "m", "a", 3 * RATE, audio.shape[1], "")

    def likeness(kind):
        found = separate(Tracked(post_filter=kind, taps=0), audio.astype(np.float32), [turn])["a"]
        loudness = [(post_filter.band_weights(513) @ np.abs(stft(one).T) ** 2) ** 0.2 for one in (found, speech)]
        return np.mean([np.corrcoef(pair)[0, 1] for pair in zip(*loudness, strict=True)])

    assert likeness("network") > max(likeness("mask"), likeness("none")) + 0.01


def test_a_talker_who_never_pauses_is_not_post_filtered():
    audio, segments, _ = meeting([("a", 0, 2)], 2)
    filtered, plain = (
        separate(Tracked(taps=0, post_filter=kind), audio, segments)["a0"] for kind in ("network", "none")
    )
    assert error_db(filtered, plain) < -60


@pytest.mark.parametrize("frames", [1, 5, 40])
def test_numpy_runs_the_network_as_torch_does(frames):
    torch.manual_seed(frames)
    net, inputs = PostFilterNet(), torch.randn(1, post_filter.INPUTS, post_filter.BANDS, frames)
    found = post_filter.network(inputs[0].numpy(), net.layers(), post_filter.convolve)
    assert error_db(found, net(inputs)[0].numpy(force=True)) < -100


def test_a_trained_network_is_used_and_its_change_is_noticed(real_data, tmp_path):
    simulate = {"meetings": 1, "speech_minutes": 0.25, "talkers_per_meeting": 2, "test_only": True}
    settings = PostFilterSettings(simulate=simulate, steps_per_epoch=2, training={"epochs": 1})
    train_post_filter(settings, real_data / "librispeech/dev-clean", None, tmp_path)
    audio, segments, _ = meeting([("a", 0, 1)], 4)
    own, usual = (separate(Tracked(taps=0, network=network), audio, segments)["a0"] for network in (tmp_path, None))
    assert own.std() < 0.7 * usual.std()  # it has hardly learnt, whereas the usual one keeps a clean talker whole
    assert tmp_path / post_filter.FILE_NAME in Frontend(name="own", blocks=[Tracked(network=tmp_path)]).input_files()


def test_another_file_is_refused_as_a_network(tmp_path):
    (path := tmp_path / "notes.txt").write_text("not a network")
    with pytest.raises(InputError, match=r"notes\.txt: is no post-filter"):
        separate(Tracked(network=path), *meeting([("a", 0, 1)], 1)[:2])

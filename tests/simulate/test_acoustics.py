"""The mixer against pyroomacoustics' full-order image method and against closed forms."""

import numpy as np
import pyroomacoustics as pra
import pytest
from scipy import signal

from farfield.audio.geometry import load_array
from farfield.simulate.mixer import ARRAY_GAIN, Mixer
from farfield.simulate.motion import HeadTrack
from farfield.simulate.noise import DIFFUSE_SHARE, Noise
from farfield.simulate.records import MeetingPlan, Room
from farfield.simulate.room import HOP, IMAGE_ORDER, LEAD, Acoustics, array_positions, diffuse_mixing, rear_loss

RATE = 16_000
ROOM = Room(size=(6.9, 4.9, 2.8), rt60=0.45, array_centre=(2.6, 2.3, 0.78), fan=(2.0, 2.6, 2.4))
MICROPHONES = array_positions(ROOM)
DIRECT = 9  # the mixer's row for a lone talker's direct path
POSES = {"seated, facing the array": ((1.7, 3.0, 1.15), -0.6), "standing, turned away": ((5.3, 1.6, 1.55), 0.4)}


def hear(dry, mouths, azimuth):
    """What each channel gets, free of noise, from one talker whose mouth is at `mouths` (poses, 3)."""
    plan = MeetingPlan.model_construct(room=ROOM, snr_db=300.0)
    track = HeadTrack(mouths, np.full(len(mouths), azimuth), np.zeros(len(mouths)))
    mixer = Mixer(plan, [track], np.ones((1, len(mouths))), np.random.default_rng(0))
    padded = np.pad(dry, (0, -len(dry) % mixer.block + mixer.block)).astype(np.float32)
    heard = np.hstack([mixer.mix(block[None]) for block in padded.reshape(-1, mixer.block)])
    return heard[:, mixer.LATENCY :][:, : len(dry)] / ARRAY_GAIN


def peer_response(mouth, azimuth, order, length):
    """The talker's pattern is a blend, at each frequency, of an omnidirectional source and a cardioid."""
    spectra = []
    pointing = pra.directivities.DirectionVector(azimuth, np.pi / 2, degrees=False)
    for pattern in (None, pra.directivities.Cardioid(pointing)):
        walls = pra.Material(1 - Acoustics(ROOM).reflectance)
        room = pra.ShoeBox(ROOM.size, fs=RATE, materials=walls, max_order=order)
        room.add_source(mouth, directivity=pattern)
        room.add_microphone_array(MICROPHONES[[0, 1, 4]].T)
        room.compute_rir()
        delay = pra.constants.get("frac_delay_length") // 2
        spectra.append(np.array([np.fft.rfft(response[delay:], 32_768) for (response,) in room.rir]))
    loss = rear_loss(np.fft.rfftfreq(32_768, 1 / RATE))
    return np.fft.irfft(spectra[0] * (1 - loss) + spectra[1] * loss)[:, :length]


def band(samples, low, high):
    return signal.sosfiltfilt(signal.butter(4, [low, high], "bandpass", fs=RATE, output="sos"), samples)


def decibels(samples):
    return 10 * np.log10(np.sum(samples**2))


def reverberation_time(responses):
    decay = np.cumsum((responses**2).sum(axis=0)[::-1])[::-1]
    at_5, at_25 = np.searchsorted(-10 * np.log10(decay / decay[0] + 1e-30), [5, 25])
    return 3 * (at_25 - at_5) / RATE


def coherence(one, other):
    frequencies, cross = signal.csd(one, other, RATE, nperseg=128)
    return frequencies, cross.real / np.sqrt(
        signal.welch(one, nperseg=128)[1] * signal.welch(other, nperseg=128)[1]
    ) * RATE


def test_array_is_the_configured_one():
    np.testing.assert_allclose(MICROPHONES - ROOM.array_centre, load_array("ami").positions, atol=1e-6)


@pytest.mark.parametrize("pose", POSES)
def test_early_images_match_the_peer_sample_by_sample(pose):
    mouth, azimuth = POSES[pose]
    facing = np.array([[np.cos(azimuth), np.sin(azimuth), 0]])
    spectra = Acoustics(ROOM).early(np.array([mouth]), facing, MICROPHONES[None, [0, 1, 4]], IMAGE_ORDER)[0]
    ours = band(np.fft.irfft(spectra)[:, LEAD : LEAD + 900], 200, 6000)
    theirs = band(peer_response(mouth, azimuth, IMAGE_ORDER, 900), 200, 6000)
    assert decibels(ours - theirs) < decibels(theirs) - 25


@pytest.mark.parametrize("pose", POSES)
def test_whole_response_matches_a_full_order_one(pose):
    mouth, azimuth = POSES[pose]
    impulse = np.r_[np.zeros(700), 1, np.zeros(7199)]
    ours = hear(impulse, np.array([mouth]), azimuth)[[0, 1, 4], 700:]
    theirs = peer_response(mouth, azimuth, 40, 7200)
    # The tail has the energy of an average pose, about which single poses scatter. The peer has no air absorption,
    # which is slight below 3 kHz.
    for low, high in ((300, 1000), (1000, 3000)):
        mine, peers = band(ours, low, high), band(theirs, low, high)
        assert decibels(mine) == pytest.approx(decibels(peers), abs=2)
        for start, stop in ((0, 800), (800, 2000), (2000, 4000)):
            assert decibels(mine[:, start:stop]) == pytest.approx(decibels(peers[:, start:stop]), abs=2.5)
    measured = reverberation_time(band(ours, 300, 3000))
    assert measured == pytest.approx(reverberation_time(band(theirs, 300, 3000)), rel=0.15)
    assert measured == pytest.approx(ROOM.rt60, rel=0.2)
    flatten = np.exp(6.9 * np.arange(400, 4000) / RATE / ROOM.rt60)
    (frequencies, mine), (_, peers) = (coherence(*(both[:2, 400:4000] * flatten)) for both in (ours, theirs))
    assert np.abs(mine - peers)[(frequencies > 200) & (frequencies < 2000)].mean() < 0.15


@pytest.mark.parametrize("other", [1, 4])
def test_tail_has_a_diffuse_fields_coherence(other):
    acoustics = Acoustics(ROOM)
    tails = acoustics.tails(MICROPHONES, IMAGE_ORDER, 20, np.random.default_rng(0))[..., 1000:4000]
    tails = tails / np.sqrt(acoustics.tail_energy(IMAGE_ORDER)[1000:4000])
    frequencies, measured = coherence(tails[:, 0].ravel(), tails[:, other].ravel())
    expected = np.sinc(2 * frequencies * np.linalg.norm(MICROPHONES[0] - MICROPHONES[other]) / 343)
    assert np.abs(measured - expected).max() < 0.12


def test_noise_is_steady_of_unit_power_and_mostly_diffuse():
    size, step = 16_384, 9_000
    rng = np.random.default_rng(0)
    fan = Acoustics(ROOM).fan_response(np.array(ROOM.fan), MICROPHONES, size, rng)
    noise = Noise(diffuse_mixing(MICROPHONES, np.fft.rfftfreq(size, 1 / RATE)), fan, size, step, rng)
    heard = np.zeros((8, 61 * step))
    for start in range(0, 60 * step, step):
        heard[:, start : start + size] += noise.draw()
    heard = heard[:, step : 60 * step]
    assert np.mean(heard[0].reshape(59, 6, -1) ** 2, axis=(0, 2)) == pytest.approx(np.ones(6), abs=0.1)
    frequencies, measured = coherence(heard[0], heard[4])
    diffuse = DIFFUSE_SHARE * np.sinc(2 * frequencies * 0.2 / 343)
    assert 0.03 < np.abs(measured - diffuse).mean() < 1 - DIFFUSE_SHARE


@pytest.mark.parametrize(("hertz", "quieter"), [(250, 4.0), (4000, 18.0)])
def test_a_talker_who_turns_away_loses_mostly_treble(hertz, quieter):
    tone = np.sin(2 * np.pi * hertz * np.arange(8000) / RATE)
    mouth = MICROPHONES[None, 0] + [2, 0, 0]
    facing, away = (hear(tone, mouth, azimuth)[DIRECT, 2000:6000] for azimuth in (np.pi, 0))
    assert np.sqrt(2 * np.mean(facing**2)) == pytest.approx(1 / 2, rel=0.02)
    assert decibels(facing) - decibels(away) == pytest.approx(quieter, abs=0.3)


def test_a_walking_talkers_direct_path_follows_the_exact_delay():
    times = np.arange(3 * RATE) / RATE

    def distance(time):
        return 1.5 + 0.5 * time

    def chord(time):
        return sum(np.sin(2 * np.pi * hertz * time) for hertz in (210, 670, 1490))

    poses = np.arange(len(times) // HOP + 2) * HOP / RATE
    heard = hear(chord(times), MICROPHONES[0] + distance(poses)[:, None] * [1, 0, 0], np.pi)[DIRECT]
    emitted = (times - 1.5 / 343) / (1 + 0.5 / 343)
    exact = chord(emitted) / distance(emitted)
    assert decibels((heard - exact)[1000:-1000]) < decibels(exact) - 25

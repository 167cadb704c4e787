"""The kernels, on numba and on torch's CPU tensors, against plain double-precision versions and known parameters."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from separation_scenes import error_db, meeting

from farfield.audio.stft import stft
from farfield.errors import InputError
from farfield.frontend.kernels import batches
from farfield.frontend.kernels.cacgmm import fit_mixture
from farfield.frontend.kernels.frames import whiten
from farfield.frontend.kernels.mask_beamformer import Target, guided_beamformers, unguided_beamformers
from farfield.frontend.kernels.wpe import wpe
from farfield.jobs import gpus


@pytest.fixture(params=[None, "cpu"], ids=["numba", "torch"], scope="module")
def device(request):
    if request.param:
        pytest.importorskip("torch")
    return request.param


def gaussian(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def stack(y, shifts):
    padded = [np.pad(y, [(0, 0)] * (y.ndim - 1) + [(shift, 0)])[..., : y.shape[-1]] for shift in shifts]
    return np.concatenate(padded, -2).astype(complex)


def plain_wpe(spectrum, taps, delay, iterations):
    out = []
    for y in spectrum.astype(complex):
        x, past = y, stack(y, range(delay, delay + taps))
        for _ in range(iterations):
            power = np.mean(np.abs(x) ** 2, 0)
            weighted = past / np.maximum(power, 1e-10 * power.max())
            x = y - np.linalg.solve(weighted @ past.conj().T, weighted @ y.conj().T).conj().T @ past
        out.append(x)
    return np.array(out)


def plain_masks(y, activity, iterations):
    y = y.astype(complex) / np.linalg.norm(y, axis=0)
    posterior, form = activity / activity.sum(0), np.ones(activity.shape)
    for _ in range(iterations):
        B = np.einsum("kt,dt,et->kde", posterior / form, y, y.conj()) / posterior.sum(1)[:, None, None] * len(y)
        form = np.einsum("dt,kde,et->kt", y.conj(), np.linalg.inv(B), y).real
        joint = (posterior.mean(1) / np.linalg.det(B).real)[:, None] * form ** -len(y)
        posterior = joint * activity / (joint * activity).sum(0)
    return joint / joint.sum(0)


def two_sources(channels, bins=3, length=600, seed=0):
    """Frames that each hold one of two sources or only noise; also activity, who is heard, and the steering vectors."""
    rng = np.random.default_rng(seed)
    activity = np.array([np.arange(length) < 0.6 * length, np.arange(length) >= 0.4 * length])
    heard = np.array([rng.choice([*np.flatnonzero(column), 2]) for column in activity.T])
    steering = gaussian(rng, bins, channels, 2)
    y = steering @ (gaussian(rng, bins, 2, length) * (heard == np.arange(2)[:, None]))
    return y + 0.03 * gaussian(rng, *y.shape), activity, heard, steering


@given(st.integers(1, 17), st.integers(1, 700), st.integers(1, 12), st.sets(st.integers(1, 64), max_size=12))
def test_frame_operations_match_their_definitions(device, channels, length, classes, shifts):
    rng, shifts = np.random.default_rng(length), [0, *sorted(shifts)]
    y, weights = gaussian(rng, 2, channels, length), rng.random((2, classes, length), np.float32)
    batch, past = batches.load([y[..., : length // 2], y[..., length // 2 :]], device), stack(y, shifts)
    put, get = batch.asarray, batch.to_numpy

    assert error_db(get(batch.power()), np.sum(np.abs(y) ** 2, 1)) < -100
    covariances = (y[:, None] * weights[:, :, None]) @ y[:, None].conj().mT.astype(complex)
    assert error_db(get(batch.covariances(put(weights))), covariances) < -100
    stacked = get(batch.stacked_covariance(put(weights[:, 0]), shifts))
    assert error_db(stacked, (past * weights[:, :1]) @ past.conj().mT) < -100
    matrix, out = gaussian(rng, 2, channels, past.shape[1]).astype(complex), np.empty_like(y)
    batch.filter(put(matrix), shifts).store(out)
    assert error_db(out, matrix @ past) < -100
    gathered = get(batch.gather(put(np.array([[-3, 0], [length - 1, -1]]))))
    assert np.array_equal(gathered, [[0 * y[0, :, 0], y[0, :, 0]], [y[1, :, -1], 0 * y[0, :, 0]]])

    precisions, allowed = covariances / length + np.eye(channels), rng.random((classes, length)) < 0.7
    allowed[-1] = True
    forms = (y[:, None].conj() * (precisions @ y[:, None])).real.sum(2)
    joint = allowed * forms ** -float(channels)
    posteriors, scaled = map(get, batch.posteriors(put(precisions), put(np.full(2, channels)), put(allowed)))
    assert np.allclose(posteriors, joint / joint.sum(1, keepdims=True), atol=1e-4)
    assert np.allclose(scaled * forms, posteriors, atol=1e-4)


@pytest.fixture(scope="module")
def reverberant():
    audio = meeting([("a", 0, 3), ("b", 2, 5)], 5, channels=16, tail=0.5)[0]
    return np.ascontiguousarray(stft(audio, 256, 64).transpose(2, 0, 1)[5::40])


@pytest.mark.parametrize(("channels", "taps", "delay"), [(1, 12, 3), (2, 10, 2), (8, 10, 2), (16, 5, 1)])
def test_wpe_matches_the_plain_version(device, reverberant, channels, taps, delay):
    y = reverberant[:, :channels]
    assert error_db(wpe(y, taps, delay, 3, device=device), plain_wpe(y, taps, delay, 3)) < -70


def test_wpe_recovers_the_source_of_a_known_recursion(device):
    rng = np.random.default_rng(0)
    source = gaussian(rng, 2, 3, 3000) * np.exp(rng.normal(size=3000)).astype(np.float32)
    y, feedback = source.copy(), 0.25 * gaussian(rng, 3, 3)
    for t in range(3, 3000):
        y[..., t] += y[..., t - 3] @ feedback
    assert error_db(y, source) > -5
    assert error_db(wpe(y, 3, 2, 3, device=device), source) < -30


def test_wpe_stays_exact_with_nearly_equal_channels_and_sudden_silence(device, reverberant):
    y = reverberant[:, :1] + 0.003 * reverberant[:, 1:5]
    y[..., 600:640] *= 1e-4
    assert error_db(wpe(y, 10, 2, 3, device=device), plain_wpe(y, 10, 2, 3)) < -55


def test_wpe_ignores_dead_and_duplicated_channels(device, reverberant):
    y = reverberant[:, :2]
    spoilt = np.concatenate([y, 0 * y[:, :1], y], 1)
    found = wpe(spoilt, 10, 2, 3, device=device)
    assert error_db(found[:, :2], plain_wpe(y, 10, 2, 3)) < -60
    assert np.abs(found[:, 2]).max() < 1e-6 * np.abs(y).max()


@pytest.mark.parametrize("length", [1, 30, 90, 200, 400])
def test_wpe_does_not_cancel_a_short_clip_even_amid_digital_silence(length):
    y = np.pad(gaussian(np.random.default_rng(0), 4, 8, length), [(0, 0), (0, 0), (0, 500)])
    found = wpe(y, 10, 2, 3)
    assert error_db(found, y) < -5
    assert not found[..., length:].any()


@pytest.mark.parametrize("channels", [2, 5, 16])
def test_masks_match_the_plain_version_and_the_truth(device, channels):
    y, activity, heard, _ = two_sources(channels)
    guide = np.vstack([activity, np.ones(600)])
    z, masks = fit_mixture(batches.load([y], device), guide, 10).masks(0, 600)
    masks = z.to_numpy(masks)
    assert np.abs(masks - [plain_masks(row, guide, 10) for row in y]).mean() < 1e-3
    assert np.mean(masks.argmax(1) == heard) > 0.93


@pytest.mark.parametrize("apart", [1, 0.1, 0.03, 0.01, 1e-4, 0])
def test_whitening_keeps_the_difference_of_two_channels_however_small(device, apart):
    y = gaussian(np.random.default_rng(0), 3, 4, 800)
    y[:, 3] = y[:, 0] + apart * y[:, 3]
    frames, z = batches.load([y], device), np.empty_like(y)
    whitened = whiten(frames, frames.asarray(np.full((3, 800), 1 / 800, np.float32)))
    whitened.z.store(z)
    colour, whitener, live = map(frames.to_numpy, whitened[1:])
    assert (live.sum(1) == (4 if apart else 3)).all()
    np.testing.assert_allclose(z @ z.conj().mT / 800, live[..., None] * np.eye(4), atol=0.011)
    np.testing.assert_allclose(colour @ z, y, atol=1e-5)
    np.testing.assert_allclose(whitener @ y, z, atol=0.01)


def test_masks_ignore_dead_and_duplicated_channels_level_and_silent_frames(device):
    y, activity, *_ = two_sources(3)
    guide = np.vstack([activity, np.ones(600)])
    spoilt = np.pad(1e-6 * np.concatenate([y, y], 1), [(0, 0), (1, 0), (0, 50)])
    z, masks = fit_mixture(batches.load([spoilt], device), np.pad(guide, [(0, 0), (0, 50)], "edge"), 5).masks(0, 650)
    masks = z.to_numpy(masks)
    assert np.abs(masks[..., :600] - [plain_masks(row, guide, 5) for row in y]).mean() < 1e-3
    assert not masks[..., 600:].any()


def test_guided_beamformer_matches_the_plain_version(device):
    y, activity, *_ = two_sources(4)
    found = guided_beamformers([y], activity, [Target(1, 200, 500)], 10, device)
    outputs, powers = [], []
    for row in y.astype(complex):
        mask, part = plain_masks(row, np.vstack([activity, np.ones(600)]), 10)[1, 200:500], row[:, 200:500]
        target, noise = ((part * weight) @ part.conj().T / weight.sum() for weight in (mask, 1 - mask))
        W = np.linalg.solve(noise, target)
        W /= np.trace(W)
        powers.append([np.diag(W.conj().T @ matrix @ W).real for matrix in (target, noise)])
        outputs.append((W * np.linalg.norm(noise @ W, axis=0) / 2 / powers[-1][1]).conj().T @ row)
    reference = np.argmax(np.divide(*np.sum(powers, 0)))
    assert found.best_reference(0) == reference
    assert error_db(found.apply(0, y, reference, normalise=True), np.array(outputs)[:, reference]) < -40


def test_guided_beamformer_keeps_its_source_and_nulls_the_other(device):
    y, activity, _, steering = two_sources(4)
    found = guided_beamformers([y], activity, [Target(0, 0, 400)], 10, device)
    responses = found.apply(0, steering, 2, normalise=False)
    assert error_db(responses[:, 0], steering[:, 2, 0]) < -30
    assert np.abs(responses[:, 1]).max() < 0.02


def test_results_do_not_follow_the_batch_of_bins_or_the_device(device, reverberant, monkeypatch):
    y, activity, *_ = two_sources(4, bins=7)

    def run(device):
        guided = guided_beamformers([y], activity, [Target(0, 0, 400)], 5, device)
        unguided = unguided_beamformers(y, [(0, 600)], 5, device)
        outputs = [found.apply(0, y, found.best_reference(0), normalise=True) for found in (guided, unguided)]
        return *outputs, wpe(reverberant[:, :4], 10, 2, 3, device=device)

    whole = run(None)
    monkeypatch.setattr(batches, "CPU_BINS", 3)
    monkeypatch.setattr(batches, "GPU_VALUES", 5000)
    for found, truth in zip(run(device), whole, strict=True):
        assert error_db(found, truth) < -60


def test_without_a_driver_torch_is_not_imported_and_cuda_is_refused():
    if gpus.has_nvidia_driver():
        pytest.skip("this machine has an NVIDIA driver")
    code = "import sys, farfield.frontend.gss as gss; sys.exit(gss.kernel_device('auto') or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    with pytest.raises(InputError, match="no NVIDIA driver"):
        gpus.kernel_device("cuda")

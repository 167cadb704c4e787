"""WPE, mask MVDR and GSS through torch on several threads, against the CPU's kernels."""

import numpy as np
import pytest

from farfield.frontend.kernels import batches
from farfield.frontend.kernels.mask_beamformer import Target, guided_beamformers, unguided_beamformers
from farfield.frontend.kernels.wpe import wpe
from farfield.jobs import threads

ACTIVITY = np.array([np.arange(900) < 600, np.arange(900) >= 400]) & (np.arange(900) % 100 < 80)


@pytest.fixture
def spectrum(monkeypatch):
    """Two talkers with an echo, on four microphones: (bins, channels, frames). It takes several batches."""
    monkeypatch.setattr(batches, "GPU_VALUES", 10_000)
    monkeypatch.setattr(threads, "_threads", 4)
    rng = np.random.default_rng(0)

    def gaussian(*shape):
        return rng.normal(size=shape) + 1j * rng.normal(size=shape)

    talkers = gaussian(12, 2, 900) * ACTIVITY
    heard = gaussian(12, 4, 2) @ talkers + 0.2 * gaussian(12, 4, 2) @ np.roll(talkers, 3, -1)
    return (heard + 0.1 * gaussian(12, 4, 900)).astype(np.complex64)


def assert_within_40_db(found, wanted):
    assert np.linalg.norm(found - wanted) < 0.01 * np.linalg.norm(wanted)


def test_wpe(spectrum, kernels):
    assert_within_40_db(*(wpe(spectrum, 5, 2, 3, device=device) for device in (kernels, None)))


def test_mask_mvdr(spectrum, kernels):
    assert_within_40_db(*(unguided_beamformers(spectrum, [(0, 900)], 5, one).weights for one in (kernels, None)))


def test_gss(spectrum, kernels):
    arguments = ([spectrum], ACTIVITY, [Target(0, 0, 600), Target(1, 400, 900)], 5)
    assert_within_40_db(*(guided_beamformers(*arguments, device).weights for device in (kernels, None)))

import numpy as np
import pytest
from spatial_material import RATE, write_timit

from farfield.errors import InputError
from farfield.localize.network import Localiser
from farfield.localize.peaks import wrap
from farfield.localize.srp import plane_wave_delays
from farfield.scenes.any_array import train_for_array
from farfield.scenes.settings import LocaliserSettings

TRIANGLE = [[0.06, 0, 0], [-0.02, 0.05, 0], [-0.04, -0.03, 0]]
BRIEF = {"examples": 4000, "batch": 32, "snrs": [30], "reverberant": 0.25, "field_seconds": 1}
SETTINGS = LocaliserSettings(
    network={"width": 32}, lessons=BRIEF | {"training": {"epochs": 1, "batches_per_step": 1, "learning_rate": 0.01}}
)


def test_a_network_from_a_geometry_file_finds_plane_waves_and_hears_nobody_in_noise(tmp_path):
    (array := tmp_path / "triangle.yaml").write_text(f"positions: {TRIANGLE}")
    (model := tmp_path / "model").mkdir()
    train_for_array(str(array), write_timit(tmp_path / "corpus"), SETTINGS, model)
    localiser, rng = Localiser.load(model), np.random.default_rng(0)
    assert localiser.positions.tolist() == TRIANGLE
    for azimuth in (20, 135, 290):
        phases = 2 * np.pi * plane_wave_delays(np.array(TRIANGLE), azimuth)[:, None] * np.arange(RATE // 2 + 1)
        wave = np.fft.irfft(np.fft.rfft(rng.normal(size=RATE)) * np.exp(-1j * phases))
        _, probabilities, nobody = localiser.map(wave + 0.03 * rng.normal(size=wave.shape))
        assert np.abs(wrap(localiser.azimuths[probabilities.argmax(axis=1)] - azimuth)).max() <= 5
        assert nobody.mean() < 0.2
    assert localiser.map(rng.normal(size=(3, RATE))).nobody.mean() > 0.5


@pytest.mark.parametrize("positions", [[[0, 0, 0]], [[0, 0, 0], [0, 0, 0.2]], [[-5, 0, 0], [5, 0, 0]]])
def test_an_array_that_is_too_narrow_or_too_wide_is_refused(tmp_path, positions):
    (array := tmp_path / "array.yaml").write_text(f"positions: {positions}")
    with pytest.raises(InputError, match="m wide"):
        train_for_array(str(array), None, SETTINGS, tmp_path)

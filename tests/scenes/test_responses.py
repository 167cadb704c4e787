import numpy as np
import pytest
import soundfile
from scipy.io import savemat
from spatial_material import RATE, write_sofa

from farfield.audio.geometry import SPEED_OF_SOUND, load_array
from farfield.errors import InputError
from farfield.hearing_aid.evaluate import response_delays
from farfield.localize.srp import plane_wave_delays
from farfield.scenes.measured import read_responses
from farfield.scenes.responses import HEAD_RADIUS, free_field_responses, sphere_pressure, sphere_responses

FAR = 100.0


def interaural_delay(degrees, low, high):
    """The slope of the phase between the ends of the sphere's axis, from `low` to `high` Hz."""
    hertz, sine = np.linspace(low, high, 200), np.sin(np.radians(degrees))
    near, far = sphere_pressure(np.array([sine, -sine]), hertz, FAR)
    return np.polyfit(2 * np.pi * hertz, np.unwrap(np.angle(near / far)), 1)[0]


@pytest.mark.parametrize("degrees", [15, 30, 60])
def test_the_sphere_has_the_known_delays(degrees):
    angle, unit = np.radians(degrees), HEAD_RADIUS / SPEED_OF_SOUND
    assert interaural_delay(degrees, 10, 60) == pytest.approx(3 * unit * np.sin(angle), rel=0.01)
    assert interaural_delay(degrees, 4000, 20_000) == pytest.approx(
        unit * (angle + np.sin(angle)), rel=0.05
    )  # Woodworth


def test_the_sphere_is_not_there_for_long_waves_and_is_a_wall_for_short_ones():
    np.testing.assert_allclose(sphere_pressure(np.array([1, 0, -1]), np.array([0, 2]), FAR), 1, atol=0.01)
    assert abs(sphere_pressure(np.array(1), np.array([20_000]), FAR)[0]) == pytest.approx(2, abs=0.02)


def test_a_talker_to_the_left_is_at_90_degrees():
    head = sphere_responses()
    delays, energies = response_delays(head), np.square(head.impulses[0]).sum(axis=-1)
    assert head.azimuths[18] == 90
    assert delays[18, 1] - delays[18, 0] > 6e-4 and energies[18, 0] > 4 * energies[18, 1]
    assert delays[0, 0] < delays[0, 2] < delays[0, 4]


def test_free_field_delays_are_those_of_the_geometry():
    positions = np.array(load_array("ami").positions)
    responses = free_field_responses(positions + 3)
    azimuths, elevations = np.array([0, 50, 200.0]), np.array([0, 30, -15.0])
    spectra = np.fft.rfft(responses.nearest(azimuths, elevations), 1600)[..., 50]  # 500 Hz
    expected = plane_wave_delays(positions, azimuths, elevations)
    found = -np.angle(spectra / spectra[:, :1]) / (2 * np.pi * 500)
    np.testing.assert_allclose(found, expected - expected[:, :1], atol=1e-5)


def kayser_taps(azimuth):
    """Eight channels at 48 kHz. At a positive azimuth the right side, which has the odd columns, hears first."""
    taps = np.zeros((480, 8))
    lead = 3 * round(5 * np.sin(np.radians(azimuth)))
    taps[120 + lead, ::2] = taps[120 - lead, 1::2] = [0.9, 0.4, 0.2, 0.1]
    return taps


@pytest.fixture
def kayser(tmp_path):
    for form, stop in (("wav", 185), ("mat", 5)):
        (folder := tmp_path / form / "hrir" / "anechoic").mkdir(parents=True)
        for azimuth in range(-180, stop, 5):
            path = folder / f"anechoic_distcm_80_el_0_az_{azimuth}.{form}"
            if form == "wav":
                soundfile.write(path, kayser_taps(azimuth), 48_000, "FLOAT")
            else:
                savemat(path, {"data": kayser_taps(azimuth), "fs": np.uint16(48_000)})
    return tmp_path


def test_kayser_azimuths_are_turned_round_and_both_forms_agree(kayser):
    wav, mat = (read_responses(kayser / form, "anechoic") for form in ("wav", "mat"))
    np.testing.assert_allclose(wav.impulses, mat.impulses, atol=1e-6)
    (left,) = wav.nearest(np.array([90]), np.zeros(1))
    assert left[1].argmax() - left[0].argmax() == 10
    np.testing.assert_allclose(left.sum(axis=1), [0.4, 0.4, 0.2, 0.2, 0.1, 0.1], rtol=0.01)


def test_faults_in_a_kayser_folder_are_named(kayser):
    with pytest.raises(InputError, match="has no office_I_distcm_100_el_0_az_-90"):
        read_responses(kayser, "office_I")
    next(kayser.rglob("*_az_-35.mat")).write_text("version https://git-lfs")
    with pytest.raises(InputError, match=r"az_-35\.mat: not a MATLAB file"):
        read_responses(kayser / "mat", "anechoic")


@pytest.mark.parametrize("kind", ["spherical", "cartesian", "turning listener"])
def test_sofa_takes_ear_height_and_applies_its_delays(tmp_path, kind):
    azimuths, elevations = (grid.ravel() for grid in np.meshgrid(np.arange(-180, 180, 15), [30, 0]))
    impulses = np.zeros((len(azimuths), 2, 64))
    impulses[..., 5] = (1000 + azimuths % 360 + 100 * elevations)[:, None]
    positions, others = np.c_[azimuths, elevations, np.ones(len(azimuths))], {"Data.Delay": [[0, 44.1]]}
    across, up = np.radians(azimuths), np.radians(elevations)
    if kind == "cartesian":
        positions = np.c_[np.cos(across) * np.cos(up), np.sin(across) * np.cos(up), np.sin(up)]
    elif kind == "turning listener":
        kind, positions[:, 0], others["ListenerView"] = "spherical", 0, np.c_[np.cos(across), -np.sin(across), 0 * up]
    found = read_responses(write_sofa(tmp_path / "a.sofa", impulses, positions, 44_100, kind, **others), "anechoic")
    np.testing.assert_array_equal(found.azimuths, np.arange(0, 360, 15))
    np.testing.assert_allclose(found.impulses[0, :, 0].sum(axis=-1), 1000 + found.azimuths, rtol=2e-3)
    assert np.diff(found.impulses[0, 0].argmax(axis=-1)) == RATE // 1000


def test_faults_in_a_sofa_file_are_named(tmp_path):
    path, level = tmp_path / "a.sofa", [[0, 0, 1], [90, 0, 1]]
    for impulses, positions, rate, cause in [
        (np.ones((2, 2, 8)), [[0, 40, 1], [90, 40, 1]], 48_000, "ear height"),
        (np.ones((2, 2, 8)), level, 8000, "rate of 8000"),
        (np.full((2, 2, 8), np.nan), level, 48_000, "not numbers"),
        (np.ones((2, 2, 1, 8)), level, 48_000, "Data.IR as"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_responses(write_sofa(path, impulses, positions, rate), "anechoic")
    path.write_text("text")
    with pytest.raises(InputError, match="not a SOFA file"):
        read_responses(path, "anechoic")

import json
import shutil

import numpy as np
import pytest
import soundfile
from array_scenes import RATE, by_own_clock, with_noise, write_channels
from direction_scenes import CIRCLE, SQUARE, apart, heard, locate, voice
from scipy.signal import fftconvolve, resample
from typer.testing import CliRunner

from farfield import Localizer
from farfield.audio.signal import ArraySignal
from farfield.cli.main import app
from farfield.errors import InputError
from farfield.localize.localizer import network_scan
from farfield.localize.tracks import follow

TWO = with_noise(heard(voice(3), SQUARE, 300) + heard(voice(3, 1), SQUARE, 100), 25)


def localize(out, *arguments):
    result = CliRunner().invoke(app, ["localize", "-o", *map(str, [out, *arguments])], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return np.genfromtxt(out, delimiter=",", names=True, ndmin=1)


def test_the_csv_and_its_picture(tmp_path):
    paths = write_channels(tmp_path, TWO)
    rows = localize(tmp_path / "new/a.csv", "--array", "respeaker", *paths)
    assert rows.dtype.names == ("time", "azimuth_deg", "probability")
    assert set(rows["azimuth_deg"].round(-2)) == {100, 300}
    assert (np.diff(rows["time"]) >= 0).all()
    assert 0 < rows["probability"].min() < rows["probability"].max() <= 1
    assert (tmp_path / "new/a.png").read_bytes().startswith(b"\x89PNG")

    one = localize(tmp_path / "b.csv", "--array", "respeaker", "--sources", 1, "--tracks", *paths)
    times, firsts = np.unique(rows["time"], return_index=True)
    assert len(times) < len(rows)
    np.testing.assert_array_equal(one["azimuth_deg"], rows["azimuth_deg"][firsts])
    assert set(one["track"]) == {1, 2}
    assert len(set(zip(one["track"], one["azimuth_deg"].round(-2), strict=True))) == 2


@pytest.mark.parametrize("rate", [8_000, 44_100])
def test_any_rate(tmp_path, rate):
    samples = with_noise(heard(voice(2), SQUARE, 359, 30), 25)
    soundfile.write(tmp_path / "$x_$.flac", resample(samples, 2 * rate, axis=1).T, rate)
    rows = localize(tmp_path / "a.csv", "--array", "respeaker", tmp_path / "$x_$.flac")
    assert len(rows) > 15
    assert apart(rows["azimuth_deg"], 359).max() < 4
    assert 0 <= rows["azimuth_deg"].min() <= rows["azimuth_deg"].max() < 360


@pytest.mark.parametrize("length", [1, RATE])
def test_silence_gives_the_header_and_a_line_its_warning(tmp_path, caplog, length):
    (tmp_path / "pair.yaml").write_text("positions: [[0, 0, 0], [0, 0.1, 0]]")
    localize(tmp_path / "a.csv", "--array", tmp_path / "pair.yaml", *write_channels(tmp_path, np.zeros((2, length))))
    assert (tmp_path / "a.csv").read_text() == "time,azimuth_deg,probability\n"
    assert "between 90 and 270 degrees" in caplog.text


@pytest.mark.parametrize(
    ("out", "options", "cause"),
    [
        ("a.csv", ["--array", "ami"], "has 4 channel.*8 positions"),
        ("a.csv", [], "name an array file"),
        ("out.wav", ["--array", "respeaker"], "ends in .csv"),
    ],
)
def test_bad_use_is_refused_and_writes_nothing(tmp_path, out, options, cause):
    paths = write_channels(tmp_path, TWO)
    before = {path: path.read_bytes() for path in paths}
    with pytest.raises(InputError, match=cause):
        localize(tmp_path / out, *options, *paths)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.fixture
def network():
    """Says 125 degrees wherever there is any sound."""
    import torch

    from farfield.localize.designs import GccDesign
    from farfield.localize.nets import build_net
    from farfield.localize.network import Description, Localiser

    design = GccDesign(pairs=((0, 1),), hidden=())
    net = build_net(design, 4)
    with torch.no_grad():
        *others, bias = net.parameters()
        for parameter in others:
            parameter.zero_()
        bias.copy_(20.0 * (torch.arange(len(bias)) == 25))
    return Localiser(Description(design=design, channels=4, positions=SQUARE.tolist()), net)


def test_a_network_keeps_time_over_several_pieces(network):
    [track] = follow(network_scan(ArraySignal(np.pad(TWO, [(0, 0), (9 * RATE, 9 * RATE + 77)])), network))
    np.testing.assert_array_equal(track.steps, np.arange(90, 120))
    np.testing.assert_allclose(track.azimuths, 125, atol=0.1)


def test_a_network_runs_only_on_its_own_array(network, tmp_path):
    network.save(tmp_path / "model")
    paths = write_channels(tmp_path, TWO)
    rows = localize(tmp_path / "a.csv", "--array", "respeaker", "--model", tmp_path / "model", *paths)
    assert set(rows["azimuth_deg"]) == {125}
    (tmp_path / "other.yaml").write_text(f"positions: {SQUARE[::-1].tolist()}")
    with pytest.raises(InputError, match="trained for another array"):
        localize(tmp_path / "a.csv", "--array", tmp_path / "other.yaml", "--model", tmp_path / "model", *paths)
    with pytest.raises(InputError, match="takes 4 channels, but the audio has 3"):
        localize(tmp_path / "a.csv", "--model", tmp_path / "model", *paths[:3])


def test_a_localizer_loads_its_network_once(network, tmp_path):
    network.save(tmp_path / "model")
    localizer = Localizer(model=str(tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    for _ in range(2):
        assert set(localizer(TWO, RATE).azimuths.round()) == {125}


@pytest.mark.parametrize(
    ("folder", "least_share"), [("a180e20", 1), ("a180e20_a225e35", 0.9), ("a180e20_a225e35_a270e50", 0.8)]
)
def test_real_recordings(real_data, folder, least_share):
    truth = np.array([int(source[1:4]) for source in folder.split("_")])
    paths = sorted(real_data.glob(f"respeaker/{folder}/*/*.wav"))
    assert paths
    for path in paths:
        errors = apart(locate(soundfile.read(path)[0].T, SQUARE)[0].azimuths[:, None], truth)
        near, nearest = errors < 10, errors.argmin(axis=1)
        medians = [np.median(errors[nearest == source, source]).round(1) for source in range(len(truth))]
        print(f"{path.name}: rows {near.sum(axis=0)} of {len(near)} within 10 degrees; median errors", *medians)
        assert near.any(axis=1).mean() >= least_share
        assert near.sum(axis=0).min() >= 5
        assert max(medians) < 10


def test_speech_in_measured_rooms(real_data):
    utterances = sorted(real_data.glob("librispeech/dev-clean/84/*/*-*-*.*"))[:3]
    speech = np.concatenate([soundfile.read(path)[0] for path in utterances])[: 8 * RATE]
    paths = sorted(real_data.glob("room_responses/*.wav"))
    assert paths
    for path in paths:
        samples = fftconvolve(speech[None], soundfile.read(path)[0].T, axes=1)[:, : len(speech)]
        errors = apart(locate(with_noise(samples, 20), CIRCLE)[0].azimuths, 45 if path.stem.endswith("A") else 135)
        print(f"{path.name}: {(errors < 10).sum()} of {len(errors)} within 10 degrees; median {np.median(errors):.1f}")
        assert len(errors) >= 40
        assert np.mean(errors < 10) > 0.9


TILTED = CIRCLE @ [[1, 0, 0], [0, 0.5**0.5, 0.5**0.5], [0, 0, 0]]
LINE = np.c_[np.arange(4) * 0.05, np.zeros((4, 2))]


@pytest.mark.parametrize(
    ("positions", "facing", "azimuth", "elevation", "said"),
    [
        (TILTED, None, 230, 10, "on its upper side"),
        (TILTED, None, 310, 0, "'facing' in the array file sets the side"),
        (TILTED, [0, 1, 0], 50, -10, "on its lower side"),
        (LINE, [0, -1, 0], 290, 0, "between 180 and 360 degrees"),
    ],
)
def test_the_side_of_a_flat_array_is_said_and_can_be_set(tmp_path, caplog, positions, facing, azimuth, elevation, said):
    caplog.set_level("INFO")
    (tmp_path / "array.yaml").write_text(json.dumps({"positions": positions.round(5).tolist(), "facing": facing}))
    paths = write_channels(tmp_path, with_noise(heard(voice(2), positions, azimuth, elevation), 25))
    assert (
        apart(localize(tmp_path / "a.csv", "--array", tmp_path / "array.yaml", *paths)["azimuth_deg"], azimuth).max()
        < 4
    )
    assert said in caplog.text


def test_faulty_channels_give_the_right_azimuth_or_are_refused(tmp_path):
    samples = with_noise(heard(voice(14), CIRCLE, 200), 25)
    faulty = [
        samples[0],
        by_own_clock(samples[1], 4000, 0),
        -samples[2],
        *samples[3:7],
        by_own_clock(samples[7], 0, 1e-4),
    ]
    rows = localize(tmp_path / "a.csv", "--array", "ami", *write_channels(tmp_path, faulty))
    assert apart(rows["azimuth_deg"], 200).max() < 2
    with pytest.raises(InputError, match="do not fit the array"):
        localize(tmp_path / "b.csv", "--array", "ami", *write_channels(tmp_path, samples[[0, 3, 6, 1, 4, 7, 2, 5]]))

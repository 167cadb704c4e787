"""Inputs that have broken other tools, through every front-end in conf/frontend and so through every block."""

import numpy as np
import pytest
import soundfile
from array_scenes import DELAYS, RATE, delayed, talker, with_noise, write_channels
from scipy.signal import correlate, resample

from farfield import Enhancer
from farfield.audio.geometry import ArrayGeometry, load_array
from farfield.corpus.manifests import Recording, Segment, Source
from farfield.errors import InputError
from farfield.frontend.chain import BLOCKS, block_name, load_frontend
from farfield.frontend.enhance import enhance_meeting
from farfield.frontend.enhanced import EnhancedAudio
from farfield.jobs import threads
from farfield.settings import RECIPE_DIR

NAMES = sorted(path.stem for path in (RECIPE_DIR / "conf/frontend").glob("*.yaml"))
LENGTH = 12_000
SPEECH = talker(LENGTH / RATE) * (np.arange(LENGTH) > 2000)
SAMPLES = with_noise(delayed(SPEECH, DELAYS), 25)
TURN = Segment("turn", "m", "A", 2000, LENGTH, "")


@pytest.fixture(params=NAMES, scope="module")
def frontend(request):
    return load_frontend(request.param)


def geometry(frontend, more=()):
    """DELAYS are roughly those of a wave that crosses AMI's circle along -x."""
    return ArrayGeometry(positions=(*load_array("ami").positions, *more)) if frontend.needs_geometry else None


def enhance(frontend, paths, segments=(TURN,)):
    out = paths[0].parent / f"out{len(list(paths[0].parent.iterdir()))}"
    out.mkdir()
    recording = Recording("m", tuple(Source(path, (row,)) for row, path in enumerate(paths)), RATE, LENGTH)
    enhance_meeting(frontend, recording, segments, segments, geometry(frontend), "cpu", out)
    return [EnhancedAudio(out).read(segment) for segment in segments]


def assert_is_the_speech(output, speech=SPEECH[2000:]):
    """In step with it, within the array's size, and at about its level."""
    assert np.isfinite(output).all()
    for stream in output:
        match = correlate(np.pad(stream, 10), speech, "valid").max()
        assert match / np.linalg.norm(speech) / np.linalg.norm(stream) > 0.8
        assert 0.4 < match / np.sum(speech**2) < 3.5


def edited(rows, columns, values):
    samples = SAMPLES.copy()
    samples[rows, columns] = values
    return samples


def cut_bytes(paths, row, keep):
    paths[row].write_bytes(paths[row].read_bytes()[:keep])
    return paths


def patch_bytes(paths, at, new):
    data = paths[0].read_bytes()
    paths[0].write_bytes(data[:at] + new + data[at + len(new) :])
    return paths


def at_rate(rate):
    return lambda folder: write_channels(folder, resample(SAMPLES, LENGTH * rate // RATE, axis=1), rate)


ALL = slice(None)
# A fault sits in the first channel wherever a front-end that reads only that one can still give the speech.
READABLE = {
    "clean": lambda folder: write_channels(folder, SAMPLES),
    "8 kHz": at_rate(8_000),
    "44.1 kHz": at_rate(44_100),
    "48 kHz": at_rate(48_000),
    "24-bit": lambda folder: write_channels(folder, SAMPLES, subtype="PCM_24"),
    "float": lambda folder: write_channels(folder, SAMPLES, subtype="FLOAT"),
    "FLAC": lambda folder: write_channels(folder, SAMPLES, ending="flac"),
    "stereo": lambda folder: write_channels(folder, [np.stack([row, 0 * row], axis=1) for row in SAMPLES]),
    "shorter": lambda folder: write_channels(folder, [SAMPLES[0, :-1360], *SAMPLES[1:]]),
    "truncated": lambda folder: cut_bytes(write_channels(folder, SAMPLES), 0, -1501),
    "absurd length": lambda folder: patch_bytes(write_channels(folder, SAMPLES), 40, b"\xf0\xff\xff\x7f"),
    "absurd FLAC": lambda folder: patch_bytes(write_channels(folder, SAMPLES, ending="flac"), 22, b"\xff" * 4),
    "duplicated": lambda folder: write_channels(folder, edited(4, ALL, SAMPLES[0])),
    "singular": lambda folder: write_channels(folder, SAMPLES[[0] * 8]),
    "noiseless": lambda folder: write_channels(folder, delayed(SPEECH, DELAYS), subtype="FLOAT"),
    "zeros in one channel": lambda folder: write_channels(folder, edited(0, slice(5000, 6000), 0)),
    "zeros in all channels": lambda folder: write_channels(folder, edited(ALL, slice(5000, 6000), 0)),
    "clipped": lambda folder: write_channels(folder, SAMPLES.clip(-3 * SAMPLES.std(), 3 * SAMPLES.std())),
    "beyond the array's size": lambda folder: write_channels(folder, edited(1, ALL, np.roll(SAMPLES[1], 40))),
}
REFUSED = {
    "no such file": lambda folder: [folder / "ch1.flac", *write_channels(folder, SAMPLES)[1:]],
    "is empty": lambda folder: cut_bytes(write_channels(folder, SAMPLES), 0, 0),
    "empty but for its header": lambda folder: cut_bytes(write_channels(folder, SAMPLES), 0, 44),
    "not readable as audio": lambda folder: cut_bytes(write_channels(folder, SAMPLES), 0, 20),
    "cut short": lambda folder: cut_bytes(write_channels(folder, SAMPLES, ending="flac"), 0, -3000),
    "holds nan at 0.500 s": lambda folder: write_channels(folder, edited(0, 8000, np.nan), subtype="FLOAT"),
    "holds inf": lambda folder: write_channels(folder, edited(0, 8000, np.inf), subtype="FLOAT"),
}


def test_the_shipped_front_ends_use_every_block():
    assert {block_name(block) for name in NAMES for block in load_frontend(name).blocks} == set(BLOCKS)


@pytest.mark.parametrize("case", READABLE)
def test_odd_audio_still_gives_the_speech(frontend, case, tmp_path):
    [output] = enhance(frontend, READABLE[case](tmp_path))
    assert output.shape == (frontend.streams, TURN.end - TURN.start)
    assert output.dtype == np.float32
    speech = SPEECH[2000:]
    if case == "beyond the array's size":
        output = output[:1]
        if frontend.name == "gss":  # it keeps in step with the channel that it finds best, which may be the late one
            speech = max(speech, SPEECH[1960:-40], key=lambda one: correlate(np.pad(output[0], 10), one, "valid").max())
    assert_is_the_speech(output, speech)


@pytest.mark.parametrize("cause", REFUSED)
def test_unusable_audio_is_refused_by_name(frontend, cause, tmp_path):
    with pytest.raises(InputError, match=rf"ch1\.\w+: .*{cause}"):
        enhance(frontend, REFUSED[cause](tmp_path))


def test_a_dead_channel_is_worked_around_or_named(frontend, tmp_path, caplog):
    [output] = enhance(frontend, write_channels(tmp_path, edited(0, ALL, 0)))
    if frontend.blocks:
        assert_is_the_speech(output)
    else:
        assert "channel 1 is silent" in caplog.text


@pytest.mark.parametrize("level", [1e-5, 3e4])
def test_the_level_does_not_matter(frontend, level, tmp_path):
    [output] = enhance(frontend, write_channels(tmp_path, SAMPLES * level, subtype="FLOAT"))
    assert_is_the_speech(output / level)


def test_silence_gives_silence(frontend, tmp_path):
    [output] = enhance(frontend, write_channels(tmp_path, 0 * SAMPLES))
    assert output.shape == (frontend.streams, 10_000)
    assert not output.any()


@pytest.mark.parametrize("length", [1, 800, 3000])
def test_a_very_short_clip_is_not_cancelled(frontend, length, tmp_path):
    start = np.abs(SPEECH).argmax() - length // 2
    clip = SAMPLES[:, start : start + length]
    [output] = enhance(frontend, write_channels(tmp_path, clip), [Segment("all", "m", "A", 0, length, "")])
    assert output.shape == (frontend.streams, length)
    assert np.isfinite(output).all()
    if length > 1:
        assert_is_the_speech(output, SPEECH[start : start + length])


def test_segments_anywhere(frontend, tmp_path):
    loudest = min(np.abs(SPEECH).argmax() - 400, LENGTH - 800)
    spans = {
        "at time 0": (0, 7000),
        "overlapping themself": (4000, 9000),
        "50 ms": (loudest, loudest + 800),
        "at the end": (5000, LENGTH),
        "across the end": (5000, LENGTH + 4000),
        "past the end": (LENGTH, LENGTH + 4000),
        "empty": (3000, 3000),
        "reversed": (3000, 2000),
    }
    segments = [Segment(name, "m", "A", *span, "") for name, span in spans.items()]
    outputs = enhance(frontend, write_channels(tmp_path, SAMPLES), segments)
    assert [output is None for output in outputs] == [False] * 5 + [True] * 3
    for segment, output in zip(segments[:5], outputs, strict=False):
        assert output.shape == (frontend.streams, segment.end - segment.start)
        assert_is_the_speech(output, np.pad(SPEECH, (0, 4000))[segment.start : segment.end])


def test_equal_inputs_give_equal_bytes_for_any_number_of_threads(frontend, tmp_path, monkeypatch):
    paths = write_channels(tmp_path, SAMPLES)
    for count in (1, 3):
        monkeypatch.setattr(threads, "_threads", count)
        enhance(frontend, paths)
    first, second = ({path.name: path.read_bytes() for path in out.iterdir()} for out in tmp_path.glob("out*"))
    assert first == second


@pytest.mark.parametrize("name", [name for name in NAMES if name != "ihm"])
def test_ch1_ch10_ch2_equals_one_file_in_the_right_order(name, tmp_path):
    samples = with_noise(delayed(SPEECH, [*DELAYS, 4, 2]), 25)
    soundfile.write(tmp_path / "all.wav", samples.T, RATE)
    (tmp_path / "rttm").write_text("SPEAKER m 1 0.125 0.625 <NA> <NA> A <NA> <NA>\n")
    array = geometry(frontend := load_frontend(name), [(0, 0, 0), (0.05, 0, 0)])
    for out, paths in {"one": [tmp_path / "all.wav"], "many": sorted(write_channels(tmp_path, samples))}.items():
        Enhancer(frontend, array=array, rttm=tmp_path / "rttm", device="cpu").write(paths, out=tmp_path / out)
    one, many = (tmp_path / out / "A-00000125-00000750.wav" for out in ("one", "many"))
    assert one.read_bytes() == many.read_bytes()

"""What Python callers pass: audio, turns and arrays."""

import io
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import farfield
from farfield import InputError
from farfield.audio.geometry import load_array
from farfield.audio.inputs import read_audio
from farfield.frontend.given_turns import given_turns

PCM = np.random.default_rng(0).integers(-100, 100, (3, 48_000)).astype(np.int16) * 256
SAMPLES = PCM / np.float32(2**15)
AUDIO = read_audio(SAMPLES, 16_000)


def samples_of(*given):
    return read_audio(*given).signal.read()


def spans(turns, audio=AUDIO, recording=None):
    return [(turn.start / 16_000, turn.end / 16_000, turn.speaker) for turn in given_turns(turns, audio, recording)]


def write_rttm(path, *turns):
    path.write_text("".join("SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n".format(*turn) for turn in turns))
    return path


@pytest.fixture
def recording(tmp_path):
    """Three channels in two files, whose sources are not listed in the order of the channels."""
    from lhotse import AudioSource, Recording

    soundfile.write(tmp_path / "a.wav", PCM[:2].T, 16_000)
    soundfile.write(tmp_path / "b.wav", PCM[2], 16_000)
    sources = [AudioSource("file", [3], str(tmp_path / "b.wav")), AudioSource("file", [1, 2], str(tmp_path / "a.wav"))]
    return Recording("monday", sources, 16_000, 48_000, 3.0)


def test_importing_the_package_imports_no_library_and_every_export_resolves():
    code = "import sys, farfield; print({'numpy', 'pydantic', 'torch', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert set(farfield.__all__) == {*farfield._MODULES, "InputError"} <= set(dir(farfield))
    assert all(getattr(farfield, name).__name__ == name for name in farfield.__all__)
    assert not hasattr(farfield, "Enhancr")


def test_every_form_of_the_same_samples_reads_alike():
    import torch

    tensor = torch.from_numpy(SAMPLES)
    numpy_forms = [PCM, PCM.T, PCM.astype(">i2"), PCM.astype(np.int32) << 16, (PCM // 256 + 128).astype(np.uint8)]
    float_forms = [SAMPLES.astype(float), SAMPLES.astype(np.float16), list(SAMPLES), SAMPLES.tolist()]
    for form in [*numpy_forms, *float_forms, tensor.clone().requires_grad_(), tensor.bfloat16(), list(tensor)]:
        np.testing.assert_array_equal(samples_of(form, 16_000), SAMPLES)
    np.testing.assert_array_equal(samples_of((PCM.T, 16_000.0)), SAMPLES)
    np.testing.assert_array_equal(samples_of(farfield.Enhancer()(PCM[0], 16_000)), SAMPLES[:1])
    np.testing.assert_array_equal(samples_of((np.int64(16_000), PCM[0])), SAMPLES[:1])


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100, 48_000])
def test_samples_give_what_their_file_gives(rate, tmp_path):
    soundfile.write(tmp_path / "x.wav", np.tile(PCM, 2).T, rate)
    np.testing.assert_array_equal(samples_of(np.tile(PCM, 2), rate), samples_of(str(tmp_path / "x.wav")))
    tone = samples_of(np.sin(2 * np.pi * 440 * np.arange(11 * rate) / rate), rate)[0]
    np.testing.assert_allclose(
        tone[500:-500], np.sin(2 * np.pi * 440 * np.arange(176_000) / 16_000)[500:-500], atol=1e-3
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((SAMPLES,), "need their sample rate"),
        ((SAMPLES, 16), "from 4000 to 384000 Hz, not 16"),
        ((SAMPLES, "16000"), "whole number"),
        ((SAMPLES, 16_000.5), "whole number"),
        ((SAMPLES[:, :0], 16_000), "no samples"),
        (([], 16_000), "no samples"),
        ((SAMPLES[None], 16_000), r"shape is \(1, 3, 48000\)"),
        ((np.zeros((65, 100)), 16_000), "at most 64 channels"),
        ((np.where(np.arange(48_000) == 8_000, [[0], [np.nan], [0]], SAMPLES), 16_000), "channel 2 holds nan at 0.500"),
        ((np.float16([0, np.inf]), 16_000), "holds inf"),
        ((PCM.astype(np.int64), 16_000), "int64 is no type"),
        ((PCM.astype(np.int32), 16_000), "fit 16 bits"),
        ((SAMPLES.astype(complex), 16_000), "complex128 is no type"),
        (([SAMPLES[0], SAMPLES[1, 1:]], 16_000), "differ in length"),
        (("a.wav", "b.wav"), "go in one list"),
        (("absent.wav",), "no such file"),
        ((iter(["a.wav"]),), "sorted"),
        ((None,), "this NoneType"),
        ((b"RIFF", 16_000), "this bytes"),
        ((io.BytesIO(b"RIFF"),), "this BytesIO; give .* a path"),
    ],
)
def test_what_is_no_audio_is_refused_with_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        read_audio(*given)


def test_lhotse_recordings_and_cuts_give_their_channels_in_order(recording):
    cut = recording.to_cut().truncate(offset=1.0, duration=1.5)
    np.testing.assert_array_equal(samples_of(recording), SAMPLES)
    np.testing.assert_array_equal(samples_of(cut), SAMPLES[:, 16_000:40_000])
    mono = cut.with_channels(2)
    np.testing.assert_array_equal(samples_of(mono), SAMPLES[1:2, 16_000:40_000])
    np.testing.assert_array_equal(samples_of(cut.perturb_volume(0.5)), SAMPLES[:, 16_000:40_000] / 2)
    for other in (mono.pad(2.0), mono.move_to_memory()):
        np.testing.assert_array_equal(samples_of(other), other.load_audio())
    with pytest.raises(InputError, match="no recording"):
        read_audio(SimpleNamespace(id="features", load_audio=None, has_recording=False))


def test_a_command_in_a_lhotse_manifest_is_not_run(tmp_path):
    from lhotse import AudioSource, Recording

    piped = Recording("piped", [AudioSource("command", [0], f"touch {tmp_path}/ran")], 16_000, 16_000, 1.0)
    for item in (piped, piped.to_cut(), piped.to_cut().pad(2.0)):
        with pytest.raises(InputError, match="'command' source"):
            read_audio(item)
    assert not (tmp_path / "ran").exists()


def test_every_form_of_the_same_turns_reads_alike(tmp_path):
    from lhotse import SupervisionSegment

    turns = [(0.5, 2.0, "ann"), (1.25, 3.0, "7")]
    forms = [
        reversed(turns),
        [("ann", np.float32(0.5), 2), [1.25, 3, 7]],
        [{"start": 0.5, "end": 2, "speaker": "ann"}, {"start_time": 1.25, "end_time": 3, "speaker": 7}],
        [SupervisionSegment(who, "m", start, end - start, speaker=who) for start, end, who in turns],
        str(write_rttm(tmp_path / "x.rttm", ("m", 0.5, 1.5, "ann"), ("m", 1.25, 1.75, 7))),
        given_turns(turns, AUDIO),
    ]
    assert [spans(form) for form in forms] == [turns] * len(forms)


def test_an_rttm_file_is_paired_by_name_and_follows_a_cut(recording, tmp_path):
    turns = [("monday", 0.5, 1, "a"), ("monday", 2, 0.25, "b"), ("monday", 2.75, 1, "a"), ("friday", 1, 1, "c")]
    rttm = write_rttm(tmp_path / "x.rttm", *turns)
    assert spans(rttm, read_audio(recording)) == [(0.5, 1.5, "a"), (2, 2.25, "b"), (2.75, 3.75, "a")]
    cut = recording.to_cut().truncate(offset=1.0, duration=1.5)
    assert spans(rttm, read_audio(cut)) == [(0, 0.5, "a"), (1, 1.25, "b")]
    assert spans(write_rttm(tmp_path / "y.rttm", (cut.id, 0.5, 1, "a")), read_audio(cut)) == [(0.5, 1.5, "a")]
    assert spans(rttm, recording="friday") == [(1, 2, "c")]
    with pytest.raises(InputError, match="say with `recording`"):
        spans(rttm)


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ([], "empty"),
        ([(0, 1)], r"turns\[0\]: expected \(start, end, speaker\)"),
        ((0, 1, "a"), "expected"),
        ([(0, 1, "a"), (0, float("nan"), "a")], r"turns\[1\]"),
        ([(2, 1, "a")], "not the duration"),
        ([(0, 1, None)], "no speaker"),
        ([(0, 16_000, "a"), (16_000, 32_000, "b")], "times are seconds"),
        ([(5, 6, "a")], "none of its segments lies in the 3.0 s"),
        ({"a": [(0, 1)]}, "not a dict"),
    ],
)
def test_what_are_no_turns_is_refused_with_its_cause(turns, cause):
    with pytest.raises(InputError, match=cause):
        spans(turns)


def test_an_array_is_a_name_a_file_or_positions(tmp_path):
    named = load_array("respeaker")
    positions = np.array(named.positions)
    (tmp_path / "mine.yaml").write_text(f"positions: {positions.tolist()}")
    for form in (named, tmp_path / "mine.yaml", positions, positions.T, positions[:, :2].tolist(), named.model_dump()):
        assert load_array(form) == named
    for wrong in ([0.0, 0.1], np.zeros((4, 5)), [[0, 0, 0], [0, 1]], [[0, 0, np.nan]], 8, "respeakr"):
        with pytest.raises(InputError, match="array"):
            load_array(wrong)


@pytest.mark.parametrize(
    ("stems", "name"),
    [
        (["ES2008a.Array1-01", "ES2008a.Array1-02"], "ES2008a"),
        (["ES2008a.Array2-01", "ES2008a.Array2-02"], "ES2008a"),
        (["ES2008a.Headset-0", "ES2008a.Headset-1"], "ES2008a"),
        (["S02_U01.CH1", "S02_U01.CH2"], "S02_U01"),
        (["day 2_09", "day 2_10"], "day_2"),
        (["ch1", "ch2"], "monday"),
        (["talk-left", "talk-right"], "talk"),
        (["north", "south"], "recording"),
        (["talk_3"], "talk_3"),
    ],
)
def test_a_recording_is_not_named_after_its_microphones(tmp_path, stems, name):
    (tmp_path / "monday").mkdir()
    paths = [tmp_path / "monday" / f"{stem}.wav" for stem in stems]
    for path, samples in zip(paths, PCM, strict=False):
        soundfile.write(path, samples, 16_000)
    assert read_audio(paths).id == name

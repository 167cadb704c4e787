"""Files whose headers mislead, and formats that must be decoded from their start."""

import io
import struct
import subprocess
import sys
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from array_scenes import RATE

from farfield.audio.reader import inspect_file, open_audio
from farfield.errors import InputError

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (9001, 3))
TIMES = np.arange(3 * RATE) / RATE
SWEEP = (0.3 * np.sin(2 * np.pi * (200 * TIMES + 300 * TIMES**2)) * (TIMES > 1)).astype(np.float32)
TAGS = b"LIST" + struct.pack("<I", 401) + bytes(range(1, 201)) * 2 + b"x\0" + b"cue " + struct.pack("<I", 4) + bytes(4)


def encoded(container, codec, tracks=(SWEEP,), piped=False, rate=RATE):
    """Into a pipe, an encoder cannot go back to write the length."""
    out = io.BytesIO()
    with av.open(SimpleNamespace(write=out.write) if piped else out, "w", container) as media:
        streams = [media.add_stream(codec, rate, layout="mono") for _ in tracks]
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.rate, frame.pts = RATE, 0
            media.mux([*stream.encode(frame), *stream.encode(None)])
    data = out.getvalue()
    # A short FLAC file is still in the encoder's buffer at its end, and gets its length after all.
    return data[:22] + bytes(4) + data[26:] if piped and container == "flac" else data


def saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def with_size(data, size):
    at = data.index(b"data") + 4
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


def written(kind="WAV", subtype="PCM_16", samples=NOISE):
    out = io.BytesIO()
    soundfile.write(out, samples, RATE, subtype, format=kind)
    return out.getvalue(), soundfile.read(io.BytesIO(out.getvalue()), dtype="float32", always_2d=True)[0].T


def assert_holds_the_sweep(samples, start=0):
    """Within the delay that an encoder adds where the file cannot state it."""
    matches = np.correlate(np.pad(samples[start:], (0, 4000))[: len(SWEEP) + 3000], SWEEP, "valid")
    assert matches.max() > 0.9 * np.sum(SWEEP**2)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW"])
@pytest.mark.parametrize("size", [0, 1, 3600])
@pytest.mark.parametrize("trailer", [b"", TAGS], ids=["bare", "tagged"])
def test_a_wav_is_read_past_its_stated_size(tmp_path, subtype, size, trailer):
    data, expected = written("WAV", subtype)
    audio = open_audio(saved(tmp_path, "a.wav", with_size(data, size) + trailer))
    np.testing.assert_array_equal(audio.read(), expected)
    np.testing.assert_array_equal(audio.read(7000, 7100), expected[:, 7000:7100])


@pytest.mark.parametrize(("kind", "mark", "skip", "width"), [("RF64", b"ds64", 16, 8), ("AIFF", b"SSND", 4, 4)])
def test_other_containers_are_read_past_their_stated_size(tmp_path, kind, mark, skip, width):
    data, expected = written(kind)
    at = data.index(mark) + skip
    stale = data[:at] + (608).to_bytes(width, "big" if kind == "AIFF" else "little") + data[at + width :]
    np.testing.assert_array_equal(open_audio(saved(tmp_path, "a.audio", stale)).read(), expected)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "AIFF"])
def test_sound_files_give_what_libsndfile_gives(tmp_path, kind):
    for subtype in set(soundfile.available_subtypes(kind)) & {"PCM_S8", "PCM_16", "PCM_24", "ALAW", "FLOAT", "DOUBLE"}:
        for endian in ("FILE", "LITTLE", "BIG"):
            if soundfile.check_format(kind, subtype, endian):
                soundfile.write(path := tmp_path / "a.audio", NOISE, RATE, subtype, endian, kind)
                assert inspect_file(path).plain
                np.testing.assert_array_equal(open_audio(path).read(), soundfile.read(path, dtype="float32")[0].T)


def test_a_compressed_wav_is_read_past_its_stated_size(tmp_path):
    data, expected = written("WAV", "MS_ADPCM", SWEEP)
    np.testing.assert_allclose(open_audio(saved(tmp_path, "a.wav", with_size(data, 2048))).read(), expected, atol=2e-3)


def test_silence_after_a_stale_size_is_audio(tmp_path):
    data, _ = written(samples=np.zeros(5000))
    assert inspect_file(saved(tmp_path, "a.wav", with_size(data, 100))).frames == 5000


@pytest.mark.parametrize("trailer", [TAGS, TAGS[:100], TAGS + bytes(500), b"TAG" + bytes(125), b"ID3\3" + bytes(900)])
def test_tags_after_the_audio_are_not_sound(tmp_path, trailer, caplog):
    data, expected = written()
    file = inspect_file(saved(tmp_path, "a.wav", data + trailer))
    assert (file.frames, file.plain, caplog.text) == (expected.shape[1], True, "")


@pytest.mark.parametrize("stuck", [False, True])
def test_a_wav_of_over_4_gb_is_read_to_its_end(tmp_path, stuck):
    data, expected = written("WAV", "PCM_24", NOISE[:9000])
    start, frames = data.index(b"data") + 8, 2**32 // 9 + 50_001
    with (tmp_path / "a.wav").open("wb") as file:  # sparse
        file.write(with_size(data, 2**32 - 1 if stuck else 9 * frames % 2**32)[:start])
        file.seek(start + 9 * (frames - 9000))
        file.write(data[start:] + TAGS)
    audio = open_audio(tmp_path / "a.wav")
    assert audio.num_samples == frames
    np.testing.assert_array_equal(audio.read(frames - 9000), expected)


@pytest.mark.parametrize(
    ("name", "container", "codec", "piped"),
    [
        ("a.mp3", "mp3", "mp3", False),
        ("a.mp3", "mp3", "mp3", True),
        ("really an mp3.wav", "mp3", "mp3", True),
        ("a.flac", "flac", "flac", True),
        ("a.wav", "wav", "pcm_s16le", True),
        ("a.m4a", "ipod", "aac", False),
        ("a.m4a", "ipod", "alac", False),
        ("concat:a.mp4", "mp4", "aac", False),
        ("a.webm", "webm", "libopus", True),
    ],
)
def test_compressed_and_piped_files_are_read_whole(tmp_path, name, container, codec, piped):
    audio = open_audio(saved(tmp_path, name, encoded(container, codec, piped=piped, rate=48_000)))
    part, whole = audio.read(30_000, 31_000), audio.read()
    assert 0 <= audio.num_samples - len(SWEEP) < 1000
    assert_holds_the_sweep(whole[0])
    np.testing.assert_allclose(part, whole[:, 30_000:31_000], atol=1e-6)


@pytest.mark.parametrize(("ending", "codec", "second_rate"), [("mp3", "mp3", 32_000), ("ogg", "libopus", RATE)])
def test_files_that_were_joined_are_read_past_the_first(tmp_path, ending, codec, second_rate):
    data = encoded(ending, codec) + encoded(ending, codec, rate=second_rate)
    samples = open_audio(saved(tmp_path, f"a.{ending}", data)).read()[0]
    assert_holds_the_sweep(samples, len(SWEEP))


def test_the_joints_of_many_mp3s_are_not_too_much_damage(tmp_path):
    part = encoded("mp3", "mp3", [np.tile(SWEEP, 2)], piped=True)
    assert inspect_file(saved(tmp_path, "a.mp3", part * 40)).frames >= 40 * 2 * len(SWEEP)


def test_a_piped_flac_that_was_cut_off_is_read_as_far_as_it_goes(tmp_path):
    samples = open_audio(saved(tmp_path, "a.flac", encoded("flac", "flac", piped=True)[:-700])).read()[0]
    assert len(samples) > 2.7 * RATE
    np.testing.assert_allclose(samples, SWEEP[: len(samples)], atol=1e-4)


def test_each_track_of_a_video_file_gives_channels(tmp_path):
    audio = open_audio(saved(tmp_path, "a.mkv", encoded("matroska", "flac", [SWEEP, -SWEEP[:20_000]])))
    np.testing.assert_allclose(audio.read(), [SWEEP, -SWEEP * (np.arange(len(SWEEP)) < 20_000)], atol=1e-4)


def test_a_little_damage_keeps_the_time_and_much_is_refused(tmp_path, caplog):
    data = encoded("ipod", "aac", [NOISE[:, 0].repeat(6).astype(np.float32)])
    frames = inspect_file(saved(tmp_path, "a.m4a", data)).frames

    def damaged(size):
        return saved(tmp_path, "b.m4a", data[:3000] + b"\x55" * size + data[3000 + size :])

    assert open_audio(damaged(1500)).read().shape == (1, frames)
    assert "damaged" in caplog.text
    with pytest.raises(InputError, match=r"b\.m4a: damaged"):
        inspect_file(damaged(len(data) // 2))


@pytest.mark.parametrize("name", ["list.mp3", "list.m3u8", "list.ffconcat"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, name, text):
    saved(tmp_path, "other.mp3", encoded("mp3", "mp3"))
    with pytest.raises(InputError, match="not readable as audio"):
        inspect_file(saved(tmp_path, name, text.encode()))


def test_plain_files_do_not_load_the_decoder(tmp_path):
    paths = [saved(tmp_path, f"a.{kind}", written(kind)[0]) for kind in ("WAV", "FLAC")]
    code = "import sys, pathlib; from farfield.audio.reader import open_audio\n"
    code += "for path in sys.argv[1:]: open_audio(pathlib.Path(path)).read()\nsys.exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, *paths], check=True)

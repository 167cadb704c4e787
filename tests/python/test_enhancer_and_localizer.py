import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from array_scenes import DELAYS, RATE, delayed, snr, talker, with_noise, write_channels
from scipy.signal import resample_poly
from threadpoolctl import threadpool_info, threadpool_limits

from farfield import Enhancer, InputError, Localizer
from farfield.frontend.block import Block
from farfield.frontend.chain import Frontend
from farfield.jobs.threads import ordered_map

IMAGES = delayed(talker(4), DELAYS)
SAMPLES = with_noise(IMAGES, 5)


def test_noise_falls_at_any_rate_and_samples_give_what_their_files_give(tmp_path):
    fast = resample_poly(SAMPLES, 3, 1, axis=1).astype(np.float32)
    enhanced = Enhancer()(fast, 48_000).samples
    assert snr(enhanced, IMAGES) > 12  # 5 dB, and up to 9 more from eight channels
    np.testing.assert_array_equal(
        Enhancer(nj=1)(write_channels(tmp_path, fast, 48_000, "wav", "FLOAT")).samples, enhanced
    )
    Enhancer().write(fast, 48_000, out=str(tmp_path / "out.wav"))
    np.testing.assert_allclose(soundfile.read(tmp_path / "out.wav")[0], enhanced[0], atol=2**-15)


def test_samples_in_memory_are_mended_or_refused_as_files_are(caplog):
    inverted = SAMPLES * np.where(np.arange(8) == 2, -1, 1)[:, None]
    np.testing.assert_allclose(Enhancer()(inverted, RATE).samples, Enhancer()(SAMPLES, RATE).samples, atol=1e-6)
    assert "samples: channel 3: inverted" in caplog.text
    unrelated = with_noise(np.array([talker(4, 1), talker(4, 2)]), 30)
    for call in (Enhancer(), Localizer([[0, 0], [0.1, 0]])):
        with pytest.raises(InputError, match="share no sound"):
            call(unrelated, RATE)


def test_every_turn_comes_back_in_order_and_in_seconds():
    result = Enhancer("sdm")(SAMPLES, RATE, turns=[(5, 6, "late"), (3, 4.5, "b"), (0.5, 1, "a")])
    assert [(one.speaker, one.start, one.end, one.failure) for one in result.segments] == [
        ("a", 0.5, 1, None),
        ("b", 3, 4, None),
        ("late", 5, 6, "it starts after the audio ends"),
    ]
    np.testing.assert_array_equal(result.segments[1].samples, SAMPLES[:1, 3 * RATE :])
    assert result.segments[2].samples.shape == (1, 0)
    with pytest.raises(InputError, match="segments"):
        _ = result.samples


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Enhancer("dss8"), "did you mean 'ds8'"),
        (lambda: Enhancer(SAMPLES), "not a ndarray"),
        (lambda: Enhancer(device="gpu"), "unknown device"),
        (lambda: Enhancer(nj=0), "1 or more"),
        (lambda: Enhancer("gss")(SAMPLES, RATE), "who speaks when"),
        (lambda: Enhancer(array="respeaker")(SAMPLES, RATE), "4 positions"),
        (lambda: Localizer(), "positions"),
        (lambda: Localizer("ami", sources=0), "1 or more"),
        (lambda: Localizer([[0, 0], [100, 0]]), "in metres"),
        (lambda: Localizer("ami")(SAMPLES[0], RATE), "1 channel"),
    ],
)
def test_bad_use_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_a_real_source_is_found_from_pcm_and_the_file_has_the_same_rows(real_data, tmp_path):
    pcm, rate = soundfile.read(min(real_data.glob("respeaker/a180e20/*/*.wav")), dtype="int16")
    localizer = Localizer("respeaker", tracks=True)
    found = localizer(pcm, rate)
    assert len(found) > 10
    assert np.abs(found.azimuths - 180).max() < 10
    localizer.write(pcm, rate, out=tmp_path / "a.csv")
    rows = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(rows.T, [found.times, found.azimuths, found.probabilities, found.tracks], atol=0.05)


def test_memory_does_not_grow_with_a_file(tmp_path):
    def peak(repeats):
        soundfile.write(tmp_path / "in.wav", np.tile(SAMPLES[0], repeats), RATE)
        tracemalloc.start()
        Enhancer().write(tmp_path / "in.wav", out=tmp_path / "out.wav")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(100) < 1.2 * peak(10)


def test_the_callers_libraries_get_their_threads_back():
    import torch

    def counts():
        return torch.get_num_threads(), {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    seen = []

    class Counting(Block):
        def process(self, audio, context):
            seen.append((counts(), set(ordered_map(lambda _: threading.get_ident(), range(4)))))
            return audio

    before = torch.get_num_threads()
    with threadpool_limits(2, "blas"):
        torch.set_num_threads(2)
        Enhancer(Frontend(name="counting", blocks=[Counting()]), nj=1)(SAMPLES[0], RATE)
        after = counts()
        torch.set_num_threads(before)
    assert (seen, after) == ([((1, {1}), {threading.get_ident()})], (2, {2}))


def test_neither_class_imports_torch_or_lhotse():
    code = (
        "import sys, numpy, farfield; samples = numpy.zeros((4, 16000)); farfield.Enhancer()(samples, 16000); "
        "farfield.Localizer('respeaker')(samples, 16000); print({'torch', 'lhotse'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

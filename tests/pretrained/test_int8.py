import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_checkpoints import tiny_parakeet

from farfield.converted import Converted, converted_once
from farfield.jobs.processor import HAS_AVX2
from farfield.neural.pretrained import int8
from farfield.neural.pretrained.checkpoint import read_config
from farfield.neural.pretrained.layers import CheckpointLayers
from farfield.neural.pretrained.parakeet_arrays import ArrayEncoder
from farfield.neural.pretrained.transducer import Transducer

needs_avx2 = pytest.mark.skipif(not HAS_AVX2, reason="int8 needs AVX2")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FARFIELD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/models"


@needs_avx2
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 400), st.integers(1, 2100), st.integers(1, 40), st.sampled_from([0.002, 0.1, 1]))
def test_no_sum_overflows_even_where_inputs_equal_weights(frames, inputs, outputs, density):
    rng = np.random.default_rng(inputs)
    weight = (rng.normal(size=(outputs, inputs)) * (rng.random((outputs, inputs)) < density)).astype(np.float32)
    x = weight[rng.integers(outputs, size=frames)] * rng.choice(np.float32([-3, 1]), (frames, 1))
    layer = int8.Int8Linear.of(weight, np.zeros(outputs, np.float32))
    restored = []
    for rows, is_weight in ((x, False), (weight, True)):
        levels, steps = int8._quantised(rows, layer.gains, layer.shifts, is_weight)
        restored.append(np.hstack((levels - 128.0) * steps[..., None])[: len(rows)])
    in_wide_sums = restored[0] @ restored[1].T / int8.rotation_gain(levels.shape[2])
    size = np.linalg.norm(x, axis=1, keepdims=True) * np.linalg.norm(weight, axis=1) + 1e-9
    assert (np.abs(layer(x) - in_wide_sums) < 1e-5 * size).all()
    assert (np.abs(layer(x) - x @ weight.T) < 0.03 * size).all()


@pytest.mark.parametrize("biases", [True, False])
def test_the_network_on_arrays_is_that_in_torch(tmp_path, biases):
    from farfield.neural.pretrained.parakeet_torch import TorchEncoder

    folder = tiny_parakeet(tmp_path, attention_bias=biases, convolution_bias=biases, scale_input=biases)
    config, rng = read_config(folder)["encoder_config"], np.random.default_rng(0)
    on_arrays = ArrayEncoder(CheckpointLayers(folder, int8=False), config, "ctc_head")
    in_torch = TorchEncoder(folder, config, "ctc_head", "float32", "cpu")
    for lengths in ([10, 77], [256, 257, 1700, 263]):
        batch = [rng.standard_normal((length, 80), np.float32) for length in lengths]
        for found, wanted in zip(on_arrays(batch), in_torch(batch), strict=True):
            np.testing.assert_allclose(found, wanted, atol=5e-4)


@needs_avx2
def test_a_converted_model_gives_the_same_tokens_without_torch(tmp_path, cache):
    folder = tiny_parakeet(tmp_path / "model", "TDT", scale_input=False)
    sound = np.sin(np.arange(32_000, dtype=np.float32) ** 1.3)
    np.save(tmp_path / "sound.npy", sound)
    program = """if True:
        import sys, numpy, pathlib
        from farfield.neural.pretrained.transducer import Transducer
        print(Transducer(pathlib.Path("model"), "int8", "auto", "en").tokens([numpy.load("sound.npy")]))
        assert not {"torch", "transformers"} & set(sys.modules)
    """
    first = Transducer(folder, "int8", "cpu").tokens([sound])
    again = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert first[0] and (again.returncode, again.stdout.strip()) == (0, str(first)), again.stderr


class Source:
    """A checkpoint that holds one number, and counts its conversions."""

    def __init__(self, folder):
        self.folder, self.file, self.conversions = folder, folder / "config.json", 0
        folder.mkdir()
        self.file.write_text("1")

    def _convert(self):
        self.conversions += 1
        time.sleep(0.02)
        number = json.loads(self.file.read_text())
        return Converted({"odd": np.ones(3, np.int8), "full": np.full((2, 50), number, np.float32)}, {"n": number})

    def load(self):
        arrays, notes = converted_once(self.folder, [self.file], self._convert)
        assert arrays["full"].shape == (2, 50) and (arrays["full"] == notes["n"]).all()
        return notes["n"], self.conversions


def test_parallel_jobs_convert_once_and_a_change_of_the_source_is_seen(tmp_path, cache):
    source = Source(tmp_path / "model")
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(Source.load, [source] * 4)) == {(1, 1)}
    before = source.file.stat()
    source.file.write_text("2")
    os.utime(source.file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.load() == source.load() == (2, 2)


@pytest.mark.parametrize("ending", ["npy", "json"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-80] + bytes(80)])
def test_a_damaged_entry_is_made_again(tmp_path, cache, ending, damage):
    source = Source(tmp_path / "model")
    source.load()
    (path,) = cache.glob(f"*.{ending}")
    path.write_bytes(damage(path.read_bytes()))
    assert source.load() == source.load() == (1, 2)


def test_the_entries_of_deleted_checkpoints_go(tmp_path, cache):
    gone, kept, new = (Source(tmp_path / name) for name in "abc")
    gone.load(), kept.load()
    shutil.rmtree(gone.folder)
    assert new.load() == kept.load() == (1, 1) and len(list(cache.glob("*.npy"))) == 2


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, cache, caplog):
    cache.parent.touch()
    assert Source(tmp_path / "model").load() == (1, 1) and "FARFIELD_CACHE" in caplog.text

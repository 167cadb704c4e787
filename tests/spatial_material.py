"""Stand-ins for speech corpora and for measured responses."""

import h5py
import numpy as np
import soundfile

RATE = 16_000


def bursts(seconds, seed=0):
    """Noise of unit power that pauses for 0.2 s in every second."""
    samples = np.random.default_rng(seed).normal(size=round(seconds * RATE))
    samples *= np.arange(len(samples)) % RATE // (RATE // 5) != 2
    return (samples / samples.std()).astype(np.float16)


def write_timit(folder, train=4, test=2):
    """In TIMIT's layout and its NIST format."""
    for number in range(train + test):
        talker = folder / "TIMIT" / ("TRAIN" if number < train else "TEST") / "DR1" / f"MABC{number}"
        talker.mkdir(parents=True)
        for index, name in enumerate(["SA1", "SX12"]):
            samples = bursts(3, (number, index)).astype(float) / 10
            soundfile.write(talker / f"{name}.WAV", samples, RATE, format="NIST", subtype="PCM_16")
    return folder


def write_sofa(path, impulses, positions, rate, kind="spherical", **others):
    with h5py.File(path, "w") as file:
        for name, values in {"Data.IR": impulses, "Data.SamplingRate": [rate], "SourcePosition": positions}.items():
            file[name] = values
        file["SourcePosition"].attrs["Type"] = np.bytes_(kind)
        file.update(others)
    return path

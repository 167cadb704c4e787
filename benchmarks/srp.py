"""SRP-PHAT against pyroomacoustics' on the same spectra, band and grid, for AMI's circle.

Both sides make their steering tables before the clock starts. The peer gives one map a call, and is called for each.
"""

import harness  # isort: skip
from collections.abc import Iterator

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import load_array
from farfield.audio.stft import frame_spectra
from farfield.localize.srp import SrpPhat, plane_wave_delays

SIZE, HOP = 512, 256
SECONDS = {"tiny": 1, "small": 5, "large": 60}


def scene(positions: np.ndarray, seconds: int) -> np.ndarray:
    """Spectra [channels, frames, bins] of noise from 70 degrees and weaker noise from 215, over the sensors' own."""
    rng, length = np.random.default_rng(0), seconds * SAMPLE_RATE
    delays = plane_wave_delays(positions, np.array([70, 215]))[..., None]
    sources = np.fft.rfft(rng.normal(size=(2, 1, length))) * [[[1]], [[0.7]]]
    images = sources * np.exp(-2j * np.pi * delays * np.fft.rfftfreq(length, 1 / SAMPLE_RATE))
    return frame_spectra(np.fft.irfft(images.sum(axis=0)) + rng.normal(size=(len(positions), length)), SIZE, HOP)


def row(positions: np.ndarray, spectra: np.ndarray, directions: int, repeats: int) -> harness.Row:
    """`spectra` is [channels, maps, frames, bins]."""
    channels, maps, frames, _ = spectra.shape
    grid = np.linspace(0, 360, directions, endpoint=False)
    srp = SrpPhat(plane_wave_delays(positions, grid), SIZE)
    job = harness.function(lambda: srp(spectra))
    note = f"{directions} azimuths, {maps} maps of {frames} frames and {channels} channels, simulated"
    if missing := harness.missing("pyroomacoustics"):
        return harness.Row("srp", "pyroomacoustics", harness.measure(job, repeats), note=note + missing)
    from pyroomacoustics.doa import SRP

    peer = SRP(positions[:, :2].T, SAMPLE_RATE, SIZE, azimuth=np.radians(grid))
    blocks = np.ascontiguousarray(spectra.transpose(1, 0, 3, 2))

    def peer_map(block: np.ndarray) -> np.ndarray:
        peer.locate_sources(block, freq_bins=np.arange(srp.band.start, srp.band.stop))
        return peer.grid.values / 2 - 1 / (channels - 1)  # it counts pairs twice, and each channel with itself

    ours, theirs = harness.compare(job, harness.function(lambda: np.array([*map(peer_map, blocks)])), repeats)
    agreement = {
        "same_peak_percent": 100 * np.mean(ours.result.argmax(axis=1) == theirs.result.argmax(axis=1)),
        "largest_difference": np.abs(ours.result - theirs.result).max(),
    }
    return harness.Row("srp", "pyroomacoustics", ours, theirs, agreement, note)


def rows(seconds: int, repeats: int) -> Iterator[harness.Row]:
    positions = np.array(load_array("ami").positions)
    spectra = scene(positions, seconds)
    channels, length, bins = spectra.shape
    for directions, frames in [(360, 6), (72, 6), (72, 60), (72, length)]:
        whole = spectra[:, : length - length % frames]
        yield row(positions, whole.reshape(channels, -1, frames, bins), directions, repeats)


def main() -> None:
    options = harness.parse(harness.parser(__doc__))
    harness.report(rows(SECONDS[options.size], options.repeats), options)


if __name__ == "__main__":
    main()

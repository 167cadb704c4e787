"""Cuts spectra into batches of bins, as `Frames` on the CPU or on a GPU."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from farfield.frontend.kernels.cpu_frames import CpuFrames
from farfield.frontend.kernels.frames import Frames
from farfield.jobs.threads import ordered_map

CPU_BINS = 16  # a batch stays in the cache, yet Python's share of the time is small
GPU_VALUES = 8_000_000  # complex values in a batch, of which WPE holds two copies a tap


def map_bins[Result](
    function: Callable[[Frames, slice], Result], spectra: Sequence[np.ndarray], device: str | None
) -> Iterator[Result]:
    """Call `function(frames, bins)` on threads for each batch of bins of `spectra`, which follow each other in time."""
    bins, channels, _ = spectra[0].shape
    size = CPU_BINS if device is None else max(1, GPU_VALUES // (channels * sum(part.shape[2] for part in spectra)))

    def run(start: int) -> Result:
        batch = slice(start, start + size)
        return function(load([part[batch] for part in spectra], device), batch)

    return ordered_map(run, range(0, bins, size))


def load(spectra: Sequence[np.ndarray], device: str | None) -> Frames:
    if device is None:
        return CpuFrames.join(spectra)
    from farfield.frontend.kernels.torch_frames import TorchFrames

    return TorchFrames.join(spectra, device)

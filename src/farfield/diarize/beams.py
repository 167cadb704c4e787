"""A piece's sound, as free of other talkers and of its place's colouring as a quick beamformer can make it."""

import numpy as np

from farfield.audio.stft import istft
from farfield.diarize.places import BINS
from farfield.diarize.segmentation import HOP
from farfield.frontend.kernels.cpu_frames import CpuFrames
from farfield.frontend.kernels.frames import TINY, loaded

_LOADING = 1e-4


def separated(spectrum: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The samples of what `mask`, which is of BINS, picks from `spectrum` (bins, channels, frames), by MVDR.

    Its power in each bin is the talker's sum over the channels, in which one microphone's echoes count for little.
    """
    nearest = np.rint((np.arange(len(spectrum)) - BINS.start) / BINS.step).astype(int)
    mask = mask[nearest.clip(0, len(mask) - 1)]
    target, rest = CpuFrames.join([spectrum]).covariances(np.stack([mask**2, (1 - mask) ** 2], 1)).swapaxes(0, 1)
    weights = np.linalg.solve(loaded(np, rest + _LOADING * target, _LOADING), target[..., :1])
    heard = target @ weights
    weights *= np.linalg.norm(heard, axis=1, keepdims=True) / ((weights.conj().mT @ heard).real + TINY)
    return istft((weights.conj().mT.astype(np.complex64) @ spectrum)[:, 0].T, spectrum.shape[2] * HOP, HOP)

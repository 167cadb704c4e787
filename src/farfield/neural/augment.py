"""Random changes to training frames, [time, channels, bands]. Every channel gets the same ones."""

import numpy as np

from farfield.neural.settings import AugmentSettings, NetworkSettings

FRAME_RATE = 100
_MOST_MASKED = 0.2  # of the frames in one mask, so that a short word is not wiped out
# Deviations of the first cosines over the bands: for the log of their scale, and for their level.
_COLOUR = np.array([[0.1, 0.06, 0.05, 0.04], [0.25, 0.12, 0.1, 0.08]])


def _span(length: int, widest: float, rng: np.random.Generator) -> slice:
    width = rng.integers(int(widest), endpoint=True)
    begin = rng.integers(length - width, endpoint=True)
    return slice(begin, begin + width)


def _distort(frames: np.ndarray, settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
    """Masks hold zero, which is the mean of normalised features."""
    length, _, bands = frames.shape
    cosines = np.cos(np.pi * np.outer(np.arange(_COLOUR.shape[1]), np.linspace(0, 1, bands)))
    log_scale, level = (rng.normal(0, settings.colour * _COLOUR) @ cosines).astype(np.float32)
    frames = frames * np.exp(log_scale) + level
    sources = np.minimum(np.arange(bands) * (1 + rng.uniform(-settings.warp, settings.warp)), bands - 1)
    mixing = np.maximum(1 - np.abs(np.arange(bands)[:, None] - sources), 0).astype(np.float32)
    for _ in range(settings.frequency_masks):
        mixing[:, _span(bands, settings.frequency_share * bands, rng)] = 0
    frames = (frames.reshape(-1, bands) @ mixing).reshape(frames.shape)
    for _ in range(int(settings.time_masks * length / FRAME_RATE + rng.random())):
        frames[_span(length, min(settings.time_frames, _MOST_MASKED * length), rng)] = 0
    return frames


def augment(items: list[np.ndarray], settings: NetworkSettings, rng: np.random.Generator) -> list[np.ndarray]:
    """Changed copies of one batch's items. For attention, each keeps its own random channels, and all as many."""
    if settings.channels == "attend":
        kept = rng.integers(*settings.kept_channels, endpoint=True)
        items = [frames[:, rng.permutation(frames.shape[1])[:kept]] for frames in items]
    return [_distort(frames, settings.augment, rng) for frames in items]

"""Finding where someone may be speaking.

Sound counts wherever one band rises over its own noise floor, however loud the rest of the recording is. Whether
it is a voice is for `voice` to say.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.spans import Spans

FRAME = 512
_BAND_EDGES = np.array([100, 500, 900, 1400, 2000, 2800, 4000, 7000]) * FRAME // SAMPLE_RATE
_SMOOTHING = 5  # frames
_BLOCK = 160  # frames; the floor is the lowest of three such blocks'
_FLOOR_PERCENTILE, _RISE = 10, 10 ** (4.5 / 10)
_MARGIN = 10  # frames on each side, for soft beginnings and endings
_LEAST_PAUSE = 2  # frames; with the smoothing that is 0.2 s, which no closure within a word lasts
_LEAST_PIECE, _LONGEST_PIECE = 5 * SAMPLE_RATE, 20 * SAMPLE_RATE


def _band_powers(chunk: np.ndarray) -> np.ndarray:
    """[streams, samples] to [frames, bands]."""
    frames = np.pad(chunk, [(0, 0), (0, -chunk.shape[1] % FRAME)]).reshape(len(chunk), -1, FRAME)
    power = (np.abs(np.fft.rfft(frames * np.hanning(FRAME))) ** 2).sum(0)
    return np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1].astype(np.float32)


def _nearby(values: np.ndarray, size: int) -> np.ndarray:
    """[n, bands] to [n, bands, size], centred."""
    padded = np.pad(values, [(size // 2, size // 2), (0, 0)], mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, size, axis=0)


def _cut_at_pauses(start: int, end: int, places: np.ndarray, widths: np.ndarray) -> Iterator[tuple[int, int]]:
    """As far as the pauses allow. Attention costs the square of a length, and windows would hear a fifth twice."""
    while end - start > _LONGEST_PIECE:
        first, last = np.searchsorted(places, [start + _LEAST_PIECE, end - _LEAST_PIECE])
        if first == last:
            break
        within_reach = min(max(np.searchsorted(places, start + _LONGEST_PIECE), first + 1), last)
        cut = int(places[first + widths[first:within_reach].argmax()])
        yield start, cut
        start = cut
    yield start, end


def find_speech(
    chunks: Iterable[np.ndarray], num_samples: int, allowed: np.ndarray | bool = True
) -> list[tuple[int, int]]:
    """Stretches in samples, from consecutive pieces [streams, samples] whose lengths are multiples of FRAME.

    `allowed` marks the frames that may count.
    """
    nearby = _nearby(np.concatenate([_band_powers(chunk) for chunk in chunks]), _SMOOTHING)
    levels = nearby.mean(2)
    live = nearby.min(2).any(1)  # digital silence says nothing of the noise beside it
    blocks = (levels[at : at + _BLOCK][live[at : at + _BLOCK]] for at in range(0, len(levels), _BLOCK))
    unknown = np.full(levels.shape[1], np.inf)
    floors = np.array([np.percentile(block, _FLOOR_PERCENTILE, axis=0) if len(block) else unknown for block in blocks])
    thresholds = (_nearby(floors, 3).min(2) * _RISE).astype(np.float32).repeat(_BLOCK, axis=0)[: len(levels)]
    runs = np.flatnonzero(np.diff((levels > thresholds).any(1) & allowed, prepend=False, append=False)).reshape(-1, 2)
    spans = Spans(np.clip((runs + np.array([-_MARGIN, _MARGIN])) * FRAME, 0, num_samples).tolist())
    pauses = runs.ravel()[1:-1].reshape(-1, 2)
    pauses = pauses[pauses[:, 1] - pauses[:, 0] >= _LEAST_PAUSE]
    places, widths = pauses.sum(1) * FRAME // 2, pauses[:, 1] - pauses[:, 0]
    stretches = zip(spans.starts, spans.ends, strict=True)
    return [piece for start, end in stretches for piece in _cut_at_pauses(start, end, places, widths)]

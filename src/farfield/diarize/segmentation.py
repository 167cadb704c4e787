"""What one channel tells of who speaks: pyannote's network, which hears up to three talkers in ten seconds."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from farfield.audio import SAMPLE_RATE
from farfield.diarize.networks import run_network
from farfield.diarize.stretches import Stretch
from farfield.errors import InputError

HOP = 512  # samples from one frame to the next; frame t is centred on sample t * HOP, as in the STFT
FRAME_RATE = SAMPLE_RATE / HOP
WINDOW = 312  # frames
_STEP = 2 * WINDOW // 3  # at most
_FIRST_CENTRE, _NETWORK_HOP = 495, 270  # samples, of the network's own frames
# Who speaks in each of the network's classes.
_CLASSES = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)


@dataclass(frozen=True)
class Windows:
    """What the network heard, in order of time. A row is one talker within its window only."""

    starts: list[int] = field(default_factory=list)
    talkers: list[np.ndarray] = field(default_factory=list)  # for each window, probabilities (3, frames)

    def extend(self, later: Windows) -> None:
        self.starts.extend(later.starts)
        self.talkers.extend(later.talkers)

    def agreement(self, one: Stretch, other: Stretch) -> float:
        """From 1 if the windows that hold both give them to one talker, to -1 if they give them to two."""
        total, weight = 0.0, 5.0  # frames: a glimpse says little
        first = bisect_right(self.starts, max(one.start, other.start) - WINDOW)
        for index in range(first, bisect_left(self.starts, min(one.end, other.end))):
            talkers = self.talkers[index]
            a, b = (stretch.within(self.starts[index], talkers.shape[1]) for stretch in (one, other))
            u, v = (talkers @ part / (part.sum() + 1e-9) for part in (a, b))
            alone = [(2 * part - part.sum()).clip(0) for part in (u, v)]
            frames = min(np.count_nonzero(a), np.count_nonzero(b))
            total += frames * (2 * alone[0] @ alone[1] - alone[0].sum() * alone[1].sum())
            weight += frames
        return total / weight


@dataclass(frozen=True)
class Segmentation:
    """Of a block of frames."""

    offset: int  # the block's first frame
    windows: Windows
    speech: np.ndarray  # (frames,): the probability that anyone speaks
    overlap: np.ndarray  # (frames,): and that two do
    rows: np.ndarray  # (3, frames): the windows joined, each with its rows in the order that suits those before


def segment(network: str, samples: np.ndarray, first: int, offset: int) -> Segmentation:
    """`samples` start at frame `first`. Those before the block's `offset` tie its talkers to the previous block's."""
    frames = len(samples) // HOP
    last = max(frames - WINDOW, 0)
    starts = np.linspace(0, last, 1 + -(-last // _STEP)).astype(int).tolist()
    padded = np.pad(samples, (0, max(WINDOW - frames, 0) * HOP))
    batch = np.array([padded[start * HOP : (start + WINDOW) * HOP] for start in starts])
    batch *= 0.05 / batch.std(1, keepdims=True).clip(1e-9)
    heard = np.exp(run_network(network, batch[:, None]))
    if heard.shape[2:] != (len(_CLASSES),):
        raise InputError(f"{network}: does not give the {len(_CLASSES)} classes of pyannote's segmentation 3.0")
    centres, wanted = _FIRST_CENTRE + _NETWORK_HOP * np.arange(heard.shape[1]), np.arange(min(WINDOW, frames)) * HOP
    trust = np.hamming(WINDOW)[:frames]
    talkers, sums, rows = [], np.zeros((3, frames), np.float32), np.zeros((3, frames), np.float32)
    for start, window in zip(starts, heard, strict=True):
        classes, span = np.array([np.interp(wanted, centres, row) for row in window.T]), slice(start, start + WINDOW)
        sums[:, span] += trust * np.array([classes.sum(0), classes[1:].sum(0), classes[4:].sum(0)])
        talkers.append((_CLASSES.T @ classes).astype(np.float32))
        rows[:, span] += trust * talkers[-1][linear_sum_assignment(-rows[:, span] @ talkers[-1].T)[1]]
    weight, speech, overlap = sums[:, offset - first :]
    windows = Windows([first + start for start in starts], talkers)
    return Segmentation(offset, windows, speech / weight, overlap / weight, rows[:, offset - first :] / weight)

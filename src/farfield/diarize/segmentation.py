"""What one channel tells of who speaks: pyannote's network, which hears up to three talkers in ten seconds."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.diarize.networks import run_network
from farfield.diarize.stretches import Stretch
from farfield.errors import InputError
from farfield.jobs.threads import ordered_map

HOP = 512  # samples from one frame to the next; frame t is centred on sample t * HOP, as in the STFT
FRAME_RATE = SAMPLE_RATE / HOP
WINDOW = 312  # frames
_STEP = WINDOW // 2
_FIRST_CENTRE, _NETWORK_HOP = 495, 270  # samples, of the network's own frames
# Who speaks in each of the network's classes.
_CLASSES = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)


@dataclass(frozen=True)
class Segmentation:
    """Windows that overlap by half. A row is one talker within its window only."""

    starts: list[int]
    talkers: list[np.ndarray]  # for each window, probabilities (3, frames)
    speech: np.ndarray  # (frames,): the probability that anyone speaks
    overlap: np.ndarray  # (frames,): and that two do

    def rows(self) -> np.ndarray:
        """(3, frames): the windows joined, each with its rows in the order that suits those before."""
        joined, weight = np.zeros((3, len(self.speech)), np.float32), np.zeros(len(self.speech), np.float32)
        for start, talkers in zip(self.starts, self.talkers, strict=True):
            frames, trust = slice(start, start + WINDOW), np.hamming(WINDOW)[: talkers.shape[1]] ** 2
            joined[:, frames] += trust * talkers[linear_sum_assignment(-joined[:, frames] @ talkers.T)[1]]
            weight[frames] += trust
        return joined / weight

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


def segment(network: str, channel: Signal, frames: int) -> Segmentation:
    def listen(start: int) -> np.ndarray:
        samples = channel.read(start * HOP, (start + WINDOW) * HOP)
        samples *= 0.05 / max(samples.std(), 1e-9)
        classes = np.exp(run_network(network, samples[None])[0])
        if classes.shape[1:] != (len(_CLASSES),):
            raise InputError(f"{network}: does not give the {len(_CLASSES)} classes of pyannote's segmentation 3.0")
        centres = _FIRST_CENTRE + _NETWORK_HOP * np.arange(len(classes))
        wanted = np.arange(min(WINDOW, frames - start)) * HOP
        return np.array([np.interp(wanted, centres, row) for row in classes.T], np.float32)

    last = max(frames - WINDOW, 0)
    starts = np.linspace(0, last, 1 + -(-last // _STEP)).astype(int).tolist()
    talkers, sums = [], np.zeros((3, frames), np.float32)
    for start, classes in zip(starts, ordered_map(listen, starts), strict=True):
        trust = np.hamming(WINDOW)[: classes.shape[1]]
        sums[:, start : start + WINDOW] += trust * np.array([classes.sum(0), classes[1:].sum(0), classes[4:].sum(0)])
        talkers.append(_CLASSES.T @ classes)
    return Segmentation(starts, talkers, sums[1] / sums[0], sums[2] / sums[0])

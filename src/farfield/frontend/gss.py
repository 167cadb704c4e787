"""Guided source separation (Boeddeker et al. 2018), with its work shared between neighbouring segments.

The recording is divided into equal blocks, each dereverberated once. Two neighbouring blocks make a window, with one
mixture model for all the segments nearest its middle. Blocks and windows follow from the recording's length alone,
so a segment's result does not depend on which others are wanted.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import numpy as np
from pydantic import Field

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.audio.stft import istft, num_frames
from farfield.corpus.manifests import Segment
from farfield.frontend.block import Context, SegmentBlock
from farfield.frontend.channel_selection import best_channels
from farfield.frontend.kernels.mask_beamformer import Target, guided_beamformers
from farfield.frontend.kernels.wpe import Band
from farfield.frontend.spectral import MAX_CHANNELS, warn_of_one_channel
from farfield.frontend.wpe import WpeSettings
from farfield.jobs.gpus import kernel_device

_FRAMES_PER_CHANNEL = 100  # the stride leaves a mixture at least so many


@dataclass
class _Output:
    """A segment in the making. One longer than a block is beamformed in pieces, which share a reference channel."""

    segment: Segment
    pieces: int
    spectra: list[np.ndarray] = field(default_factory=list)
    reference: int | None = None


def _frames_between(spectra: Sequence[np.ndarray], start: int, stop: int) -> np.ndarray:
    offsets = np.cumsum([0, *(part.shape[-1] for part in spectra)])
    parts = [part[..., max(start - at, 0) : max(stop - at, 0)] for part, at in zip(spectra, offsets, strict=False)]
    return np.concatenate(parts, -1)


class Gss(WpeSettings, SegmentBlock):
    """WPE, a cACGMM guided by who speaks when, and an MVDR beamformer for each segment."""

    uses_gpu = True

    context_seconds: float = Field(8, ge=1)  # a window has this much on each side of a middle part twice as long
    iterations: int = Field(10, ge=1, le=100)
    stride: int = Field(2, ge=1, le=4)  # the mixture learns from one frame in so many, as neighbours overlap
    full_wpe_hz: float = Field(1000, ge=0)  # above it WPE makes fewer passes, and above four times it one
    min_seconds: float = Field(1, ge=0)  # a shorter segment's beamformer also learns from the frames around it
    normalise: bool = True  # blind analytic normalisation
    max_channels: int = Field(16, ge=1, le=MAX_CHANNELS)  # blocks of 16 s are too short for the WPE of many more

    @property
    def needs_activity(self) -> bool:
        return True

    def bands(self, taps: int) -> list[Band]:
        """Reverberation is weaker and shorter at high frequencies, and further passes change little there."""
        low, high = (math.ceil(times * self.full_wpe_hz * self.frame_size / SAMPLE_RATE) for times in (1, 4))
        return [
            Band(slice(low), [taps] * self.wpe_iterations),
            Band(slice(low, high), [math.ceil(taps / 2), taps][-self.wpe_iterations :]),
            Band(slice(high, None), [math.ceil(0.8 * taps)]),
        ]

    def process_segments(self, audio: Signal, context: Context) -> Iterator[tuple[Segment, np.ndarray | Exception]]:
        warn_of_one_channel(audio, context)
        audio = best_channels(audio, self.max_channels, context.name)
        edges = self.block_edges(audio, 2 * self.context_seconds, context)
        turns: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for segment in context.activity:
            if segment.end > segment.start:
                turns[segment.speaker].append(self._frames(segment))
        spans = {speaker: np.array(turns[speaker]) for speaker in sorted(turns)}

        @lru_cache(maxsize=2)
        def block(index: int) -> np.ndarray:
            return self.dereverberate(audio, edges[index], edges[index + 1], context)

        for window, pieces in sorted(self._plan(context.wanted, edges).items()):
            indices = range(window, min(window + 2, len(edges) - 1))
            offset, length = edges[window], edges[indices.stop] - edges[window]
            speakers, activity = _activity(spans, offset, length)
            known = []
            for output, start, stop in pieces:
                if output.segment.speaker in speakers:
                    known.append((output, start - offset, stop - offset))
                elif output.pieces:
                    output.pieces = 0
                    yield output.segment, ValueError(f"the speaker activity has no '{output.segment.speaker}' here")
            if known:
                yield from self._separate([block(index) for index in indices], speakers, activity, known, context)

    def _frames(self, segment: Segment) -> tuple[int, int]:
        """The frames that hold any of the segment."""
        return segment.start // self.hop, num_frames(segment.end, self.frame_size, self.hop)

    def _plan(self, wanted: Sequence[Segment], edges: list[int]) -> dict[int, list[tuple[_Output, int, int]]]:
        """For each window that is needed, by its first block, the ranges of frames that it must give."""
        middles = np.array(edges[1:-1] or [0])
        longest = edges[-1] if len(middles) == 1 else max(1, edges[1] - 2)
        plan = defaultdict(list)
        for segment in wanted:
            first, last = self._frames(segment)
            output = _Output(segment, pieces=-(-(last - first) // longest))
            for start, stop in pairwise(first + (last - first) * i // output.pieces for i in range(output.pieces + 1)):
                plan[int(np.abs(middles - (start + stop) // 2).argmin())].append((output, start, stop))
        return plan

    def _separate(
        self,
        spectra: list[np.ndarray],
        speakers: list[str],
        activity: np.ndarray,
        pieces: list[tuple[_Output, int, int]],
        context: Context,
    ) -> Iterator[tuple[Segment, np.ndarray]]:
        """Beamform one window's pieces, and yield the segments that they complete."""
        targets = []
        for output, start, stop in pieces:
            extra = max(self.frames_in(self.min_seconds) - (stop - start), 0) // 2
            source = speakers.index(output.segment.speaker)
            targets.append(Target(source, max(start - extra, 0), min(stop + extra, activity.shape[1])))
        device, channels = kernel_device(context.device), spectra[0].shape[1]
        stride = int(np.clip(activity.shape[1] // (_FRAMES_PER_CHANNEL * channels), 1, self.stride))
        beamformers = guided_beamformers(spectra, activity, targets, self.iterations, device, stride)
        for index, (output, start, stop) in enumerate(pieces):
            if output.reference is None:
                output.reference = beamformers.best_reference(index)
            frames = _frames_between(spectra, start, stop)
            output.spectra.append(beamformers.apply(index, frames, output.reference, self.normalise))
            if len(output.spectra) == output.pieces:
                segment, lead = output.segment, output.segment.start % self.hop
                spectrum = np.concatenate(output.spectra, -1).T
                output.spectra.clear()
                yield segment, istft(spectrum, lead + segment.end - segment.start, self.hop)[lead:]


def _activity(spans: dict[str, np.ndarray], offset: int, length: int) -> tuple[list[str], np.ndarray]:
    """Who speaks in `length` frames from `offset`, and in which of them: (speakers, frames)."""
    rows: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(length, bool))
    for speaker, turns in spans.items():
        for start, stop in turns[(turns[:, 0] < offset + length) & (turns[:, 1] > offset)] - offset:
            rows[speaker][max(start, 0) : stop] = True
    return list(rows), np.array(list(rows.values()))

"""What the separators that are told who speaks when share: blocks, windows, and the pieces of each segment.

The recording is divided into equal blocks, each dereverberated once. Two neighbouring blocks make a window, with one
mixture model for all the segments nearest its middle. Blocks and windows follow from the recording's length alone,
so a segment's result does not depend on which others are wanted.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import Field

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.audio.stft import istft, num_frames
from farfield.corpus.manifests import Segment
from farfield.frontend.block import Context, SegmentBlock
from farfield.frontend.channel_selection import best_channels
from farfield.frontend.kernels.mask_beamformer import Target
from farfield.frontend.kernels.wpe import Band
from farfield.frontend.spectral import MAX_CHANNELS, warn_of_one_channel
from farfield.frontend.wpe import WpeSettings

_FRAMES_PER_CHANNEL = 100  # the stride leaves a mixture at least so many


class Piece(NamedTuple):
    """The frames of a window that a segment takes. A segment longer than a block has several pieces."""

    segment: Segment
    siblings: int  # how many it has, this one included
    start: int
    stop: int
    target: Target  # its speaker's row, and the frames to learn from, which include its own


@dataclass(frozen=True)
class Window:
    offset: int  # its first frame, in the recording
    spectra: list[np.ndarray]  # dereverberated blocks (F, D, T), which follow each other
    activity: np.ndarray  # (speakers, frames)
    stride: int
    pieces: list[Piece]
    unknown: list[Segment]  # wanted here, where the activity does not have their speaker

    @property
    def targets(self) -> list[Target]:
        return [piece.target for piece in self.pieces]

    def frames(self, start: int, stop: int) -> np.ndarray:
        offsets = np.cumsum([0, *(part.shape[-1] for part in self.spectra[:-1])])
        blocks = zip(self.spectra, offsets, strict=True)
        return np.concatenate([part[..., max(start - at, 0) : max(stop - at, 0)] for part, at in blocks], -1)


Separate = Callable[[Window], Iterable[np.ndarray]]  # gives each piece's spectrum (F, T)


class GuidedSeparator(WpeSettings, SegmentBlock):
    """WPE and a cACGMM guided by who speaks when. A subclass makes each segment's signal from them."""

    uses_gpu = True

    full_wpe_hz: float = Field(1000, ge=0)  # above it WPE makes fewer passes, and above four times it one
    context_seconds: float = Field(8, ge=1)  # a window has this much on each side of a middle part twice as long
    iterations: int = Field(10, ge=1, le=100)
    stride: int = Field(2, ge=1, le=4)  # the mixture learns from one frame in so many, as neighbours overlap
    min_seconds: float = Field(1, ge=0)  # a shorter segment's beamformer also learns from the frames around it
    max_channels: int = Field(16, ge=1, le=MAX_CHANNELS)  # blocks of 16 s are too short for the WPE of many more

    @property
    def needs_activity(self) -> bool:
        return True

    def separator(self, audio: Signal, context: Context) -> Separate:
        """What separates the windows of this recording, which come in order of time."""
        raise NotImplementedError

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
        given, audio = audio.channels, best_channels(audio, self.max_channels, context.name)
        if context.positions is not None:
            context = replace(context, positions=context.positions[[given.index(one) for one in audio.channels]])
        separate, lost = self.separator(audio, context), set[str]()
        made: dict[str, list[np.ndarray]] = defaultdict(list)
        for window in self.windows(audio, context):
            for segment in window.unknown:
                if segment.id not in lost:
                    lost.add(segment.id)
                    yield segment, ValueError(f"the speaker activity has no '{segment.speaker}' here")
            for piece, spectrum in zip(window.pieces, separate(window) if window.pieces else (), strict=True):
                segment, lead = piece.segment, piece.segment.start % self.hop
                made[segment.id].append(spectrum)
                if len(made[segment.id]) == piece.siblings:
                    whole = np.concatenate(made.pop(segment.id), -1).T
                    yield segment, istft(whole, lead + segment.end - segment.start, self.hop)[lead:]

    def windows(self, audio: Signal, context: Context) -> Iterator[Window]:
        """Those that the wanted segments need, in order of time."""
        edges = self.block_edges(audio, 2 * self.context_seconds, context)
        turns: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for segment in context.activity:
            if segment.end > segment.start:
                turns[segment.speaker].append(self._frames(segment))
        spans = {speaker: np.array(turns[speaker]) for speaker in sorted(turns)}

        @lru_cache(maxsize=2)
        def block(index: int) -> np.ndarray:
            return self.dereverberate(audio, edges[index], edges[index + 1], context)

        for first, ranges in sorted(self._plan(context.wanted, edges).items()):
            indices = range(first, min(first + 2, len(edges) - 1))
            offset, length = edges[first], edges[indices.stop] - edges[first]
            speakers, activity = _activity(spans, offset, length)
            pieces, unknown = [], []
            for segment, siblings, start, stop in ranges:
                if segment.speaker in speakers:
                    target = self._target(speakers.index(segment.speaker), start - offset, stop - offset, length)
                    pieces.append(Piece(segment, siblings, start - offset, stop - offset, target))
                else:
                    unknown.append(segment)
            stride = int(np.clip(length // (_FRAMES_PER_CHANNEL * audio.num_channels), 1, self.stride))
            yield Window(offset, [*map(block, indices)] if pieces else [], activity, stride, pieces, unknown)

    def _frames(self, segment: Segment) -> tuple[int, int]:
        """The frames that hold any of the segment."""
        return segment.start // self.hop, num_frames(segment.end, self.frame_size, self.hop)

    def _target(self, source: int, start: int, stop: int, length: int) -> Target:
        extra = max(self.frames_in(self.min_seconds) - (stop - start), 0) // 2
        return Target(source, max(start - extra, 0), min(stop + extra, length))

    def _plan(self, wanted: Sequence[Segment], edges: list[int]) -> dict[int, list[tuple[Segment, int, int, int]]]:
        """For each window that is needed, by its first block: segments, how many pieces they have, and their frames."""
        middles = np.array(edges[1:-1] or [0])
        longest = edges[-1] if len(middles) == 1 else max(1, edges[1] - 2)
        plan = defaultdict(list)
        for segment in wanted:
            first, last = self._frames(segment)
            count = -(-(last - first) // longest)
            for start, stop in pairwise(first + (last - first) * i // count for i in range(count + 1)):
                plan[int(np.abs(middles - (start + stop) // 2).argmin())].append((segment, count, start, stop))
        return plan


def _activity(spans: dict[str, np.ndarray], offset: int, length: int) -> tuple[list[str], np.ndarray]:
    """Who speaks in `length` frames from `offset`, and in which of them: (speakers, frames)."""
    rows: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(length, bool))
    for speaker, turns in spans.items():
        for start, stop in turns[(turns[:, 0] < offset + length) & (turns[:, 1] > offset)] - offset:
            rows[speaker][max(start, 0) : stop] = True
    return list(rows), np.array(list(rows.values()))

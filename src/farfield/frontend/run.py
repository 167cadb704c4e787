"""Passing audio through a front-end's blocks."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from farfield.audio.geometry import ArrayGeometry
from farfield.audio.signal import Signal, SomeChannels, spool
from farfield.choices import Device, checked_device
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.frontend.block import Block, Context, SegmentBlock
from farfield.frontend.chain import Frontend, block_name
from farfield.frontend.microphones import microphones

Outcome = tuple[Segment, np.ndarray | str]  # [streams, samples], or why there are none

log = logging.getLogger(__name__)


def check_channels(frontend: Frontend, available: Iterable[int], name: str) -> None:
    """Refuse a recording that lacks one of the front-end's microphones."""
    present = sorted(available)
    if missing := sorted(set(frontend.array_channels or ()) - set(present)):
        raise InputError(
            f"{name}: front-end {frontend.name} needs channel {missing[0] + 1}, "
            f"but there is only {', '.join(str(channel + 1) for channel in present)}"
        )


def _warn_of_silence(audio: Signal, name: str) -> None:
    for row, channel in enumerate(audio.channels):
        if not any(chunk.any() for chunk in audio.select([row]).chunks()):
            log.warning("%s: channel %d is silent", name, channel + 1)


class FrontendRun:
    """One front-end on one recording. Scratch files go to `scratch_dir`, and side outputs to `side_dir`."""

    def __init__(
        self,
        frontend: Frontend,
        audio: Signal,
        name: str,
        activity: Sequence[Segment] = (),
        array: ArrayGeometry | None = None,
        device: Device = "auto",
        scratch_dir: Path | None = None,
        side_dir: Path | None = None,
    ) -> None:
        checked_device(device)
        if frontend.needs_geometry and array is None:
            raise InputError(f"front-end {frontend.name} needs the microphones' positions; name an array file")
        check_channels(frontend, audio.channels, name)
        audio, self.mended = microphones(frontend, audio, name, array)  # if so, the files no longer hold this audio
        if not frontend.blocks:
            _warn_of_silence(audio, name)
        positions = None
        if array is not None and not frontend.uses_headsets:
            positions = array.positions_of(audio.channels, name)
        self._frontend, self._audio, self._scratch_dir = frontend, audio, scratch_dir
        self._context = Context(name, self._within(activity), (), positions, device, side_dir)

    def skip(self, count: int, audio: Signal, positions: np.ndarray | None) -> None:
        """Take `audio` for what the first `count` blocks give, and run only the others."""
        self._frontend = self._frontend.model_copy(update={"blocks": self._frontend.blocks[count:]})
        self._audio, self._context = audio, replace(self._context, positions=positions)

    def _within(self, segments: Iterable[Segment]) -> list[Segment]:
        cut = (replace(s, start=max(s.start, 0), end=min(s.end, self._audio.num_samples)) for s in segments)
        return sorted((s for s in cut if s.start < s.end), key=lambda s: (s.start, s.end, s.id))

    @contextmanager
    def through(self, blocks: Sequence[Block], context: Context | None = None) -> Iterator[tuple[Signal, Context]]:
        """The audio after `blocks`, with its context. Each block runs once, however often the next one reads."""
        audio, context = self._audio, context or self._context
        with ExitStack() as scratch_files:
            for block in blocks:
                result = self._start(block, audio, context)
                if isinstance(result, SomeChannels) and result.is_view_of(audio):
                    rows = [audio.channels.index(channel) for channel in result.channels]
                    positions = None if context.positions is None else context.positions[rows]
                elif result is audio:
                    continue
                else:
                    result = scratch_files.enter_context(spool(self._checked(block, result, audio), self._scratch_dir))
                    positions = context.positions if result.num_channels == audio.num_channels else None
                audio, context = result, replace(context, positions=positions)
            yield audio, context

    def chunks(self) -> Iterator[np.ndarray]:
        """The whole output in consecutive pieces [streams, samples]."""
        blocks = self._frontend.blocks
        with self.through(blocks[:-1]) as (audio, context):
            if blocks:
                yield from self._checked(blocks[-1], self._start(blocks[-1], audio, context), audio)
            else:
                yield from audio.chunks()

    def segments(self, wanted: Sequence[Segment]) -> Iterator[Outcome]:
        """An outcome for each segment, in no particular order. Audio is cut off at the recording's end."""
        originals = {segment.id: segment for segment in wanted}
        context = replace(self._context, wanted=self._within(originals.values()))
        for segment, outcome in self._outcomes(context) if context.wanted else ():
            if isinstance(outcome, str):
                log.warning("%s: segment %s failed: %s", context.name, segment.id, outcome)
            yield originals.pop(segment.id), outcome
        for segment in originals.values():
            if segment.start >= self._audio.num_samples:
                reason = "it starts after the audio ends"
            else:
                reason = "the last block left it out" if self._within([segment]) else "it has no length"
            log.warning("%s: segment %s failed: %s", context.name, segment.id, reason)
            yield segment, reason

    def _outcomes(self, context: Context) -> Iterator[Outcome]:
        blocks = self._frontend.blocks
        if not (blocks and isinstance(last := blocks[-1], SegmentBlock)):
            with self.through(blocks, context) as (audio, _):
                yield from ((segment, audio.read(segment.start, segment.end)) for segment in context.wanted)
            return
        with self.through(blocks[:-1], context) as (audio, context):
            self._check_geometry(last, context)
            for segment, result in last.process_segments(audio, context):
                if isinstance(result, Exception):
                    yield segment, str(result) or type(result).__name__
                elif (samples := np.atleast_2d(result)).shape != (1, segment.end - segment.start):
                    yield segment, f"{block_name(last)} gave shape {result.shape}, not ({segment.end - segment.start},)"
                elif not np.isfinite(samples).all():
                    yield segment, f"{block_name(last)} gave samples that are not finite"
                else:
                    yield segment, samples.astype(np.float32, copy=False)

    def _check_geometry(self, block: Block, context: Context) -> None:
        if block.needs_geometry and context.positions is None:
            raise InputError(f"{block_name(block)} needs microphone positions, but an earlier block mixed the channels")

    def _start(self, block: Block, audio: Signal, context: Context) -> Signal | Iterable[np.ndarray]:
        self._check_geometry(block, context)
        return block.process(audio, context)

    def _checked(self, block: Block, result: Signal | Iterable[np.ndarray], audio: Signal) -> Iterator[np.ndarray]:
        """A block's output as pieces [channels, samples], held to what the block declares."""
        culprit = f"{self._context.name}: block {block_name(block)}"
        width, length = block.output_channels(audio.num_channels), 0
        pieces = (
            result.chunks() if isinstance(result, Signal) else [result] if isinstance(result, np.ndarray) else result
        )
        for piece in map(np.atleast_2d, pieces):
            width = width or len(piece)
            if piece.ndim != 2 or len(piece) != width:
                raise InputError(f"{culprit} gave a piece of shape {piece.shape}, not [{width}, samples]")
            if not np.isfinite(piece).all():
                raise InputError(f"{culprit} gave samples that are not finite, after sample {length}")
            length += piece.shape[1]
            yield piece.astype(np.float32, copy=False)
        if length != audio.num_samples:
            raise InputError(f"{culprit} gave {length} samples for an input of {audio.num_samples}")

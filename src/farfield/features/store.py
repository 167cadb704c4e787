"""Static features on disk, by meeting and gathered for a part of a set, with each speaker's mean and variance.

A folder holds `features.f32` (little-endian float32 frames, one segment after another) and `features.json` (their
settings and where each segment lies). A gathered folder also has the part's manifest and `cmvn.npy`.
"""

import itertools
import logging
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from farfield.choices import Norm
from farfield.corpus.manifests import Segment, read_segments
from farfield.errors import InputError
from farfield.features.pipeline import Pipeline, normalise
from farfield.features.speech_moments import speech_moments
from farfield.files import read_record, write_record

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_INDEX, _FRAMES, _MANIFEST, _CMVN = "features.json", "features.f32", "segments.jsonl.gz", "cmvn.npy"
_BATCH_FRAMES = 16_000
_LEAST_DEVIATION = 1e-3
_ENOUGH_FRAMES = 360_000  # of a speaker, for the moments of their speech

Speaker = tuple[str, str]  # a meeting, or "" for all, and a person


def speaker_of(segment: Segment) -> Speaker:
    return "" if segment.pooled else segment.meeting, segment.speaker


def posture_of(segment: Segment) -> str:
    return segment.movement.partition("_")[0]


def write_features(
    items: Iterable[tuple[str, np.ndarray]], settings: Mapping[str, Any], dimension: int, out_dir: Path
) -> None:
    """Store each named [frames, streams * dimension] array. One without frames is left out, and counts as failed."""
    spans, row, streams = {}, 0, 0
    with (out_dir / _FRAMES).open("wb") as file:
        for name, frames in items:
            if len(frames):
                file.write(np.ascontiguousarray(frames, "<f4").data)
                spans[name], row = (row, row + len(frames)), row + len(frames)
                streams = frames.shape[1] // dimension
    content = {"settings": settings, "streams": streams, "dimension": dimension, "spans": spans}
    write_record(out_dir / _INDEX, FORMAT_VERSION, content)


class StoredFeatures:
    def __init__(self, directory: Path) -> None:
        index = read_record(directory / _INDEX, FORMAT_VERSION)
        self.directory = directory
        self.settings: dict[str, Any] = index["settings"]
        self.streams: int = index["streams"]
        self.dimension: int = index["dimension"]  # of one stream
        self.spans: dict[str, tuple[int, int]] = index["spans"]

    def length(self, segment: Segment) -> int:
        begin, end = self.spans[segment.id]
        return end - begin

    def read(self, segments: list[Segment]) -> np.ndarray:
        """The segments' frames end to end, in an array of the caller's own."""
        return self._read_spans([self.spans[segment.id] for segment in segments])

    def _read_spans(self, spans: list[tuple[int, int]]) -> np.ndarray:
        frames, row = np.empty((sum(end - begin for begin, end in spans), self.streams * self.dimension), "<f4"), 0
        with (self.directory / _FRAMES).open("rb", buffering=0) as file:
            for begin, end in spans:
                file.seek(begin * frames.strides[0])
                piece = frames[row : row + end - begin]
                if file.readinto(piece.data) != piece.nbytes:
                    raise InputError(f"{file.name}: is cut short; make the features again")
                row += len(piece)
        return frames


def _grouped(segments: Iterable[Segment], key: Callable[[Segment], Any]) -> list[list[Segment]]:
    ordered = sorted(segments, key=lambda segment: (key(segment), segment.meeting, segment.start, segment.id))
    return [list(group) for _, group in itertools.groupby(ordered, key)]


def gather_features(manifest: Path, meetings: Mapping[str, Path], out_dir: Path) -> None:
    """Gather the manifest's segments from their meetings' folders or shards. Statistics come from these alone."""
    segments = read_segments(manifest)
    if not segments:
        raise InputError(f"{manifest}: has no segments")
    if missing := {segment.meeting for segment in segments} - meetings.keys():
        raise InputError(f"{manifest}: there are no features for meeting {min(missing)}")
    opened = lru_cache(2)(StoredFeatures)  # a shard's meetings follow each other, but for long ones between them
    folders = (opened(meetings[name]) for name in sorted({segment.meeting for segment in segments}))
    if not (first := next((stored for stored in folders if stored.spans), None)):
        raise InputError(f"{manifest}: none of its segments has usable audio")
    sums: dict[Speaker, np.ndarray] = {}  # of 1, of the frames and of their squares

    def items() -> Iterable[tuple[str, np.ndarray]]:
        for meeting in _grouped(segments, lambda segment: segment.meeting):
            stored = opened(meetings[meeting[0].meeting])
            if stored.spans and (stored.settings, stored.streams) != (first.settings, first.streams):
                raise InputError(f"{stored.directory}: holds other features than {first.directory}")
            for own in _grouped((segment for segment in meeting if segment.id in stored.spans), speaker_of):
                frames = stored.read(own)
                powers = [
                    np.full(frames.shape[1], len(frames)),
                    frames.sum(0, float),
                    np.square(frames, dtype=float).sum(0),
                ]
                sums[speaker_of(own[0])] = sums.get(speaker_of(own[0]), 0) + np.array(powers)
                pieces = np.split(frames, np.cumsum([stored.length(segment) for segment in own[:-1]], dtype=int))
                yield from zip((segment.id for segment in own), pieces, strict=True)

    write_features(items(), first.settings, first.dimension, out_dir)
    counts, totals, squares = np.array([sums[speaker] for speaker in sorted(sums)]).swapaxes(0, 1)
    means = totals / counts
    deviations = np.sqrt(np.maximum(squares / counts - means**2, 0))
    np.save(out_dir / _CMVN, np.stack([means, deviations], 1).astype(np.float32))
    shutil.copyfile(manifest, out_dir / _MANIFEST)
    if failed := len(segments) - len(StoredFeatures(out_dir).spans):
        logger.warning("%d of the %d segments of %s have no usable audio", failed, len(segments), manifest)


@dataclass(frozen=True)
class Batch:
    """Segments of one speaker in one posture: the unit of parallel work, and the least that gets its own transform."""

    segments: list[Segment]
    offsets: np.ndarray  # [segments + 1], their bounds in the batch's frames

    @property
    def speaker(self) -> Speaker:
        return speaker_of(self.segments[0])

    @property
    def posture(self) -> str:
        return posture_of(self.segments[0])

    def split(self, by_frame: np.ndarray) -> list[np.ndarray]:
        return np.split(by_frame, self.offsets[1:-1])


class FeatureSet(StoredFeatures):
    """What `gather_features` wrote."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.manifest = directory / _MANIFEST
        self.segments = read_segments(self.manifest)
        self.usable = [segment for segment in self.segments if segment.id in self.spans]
        self._cmvn = dict(zip(sorted(set(map(speaker_of, self.usable))), np.load(directory / _CMVN), strict=True))

    def batches(self, only: Collection[str] | None = None, pieces: int = 1) -> list[Batch]:
        """The usable segments, or those of them named in `only`, ordered by speaker.

        A speaker's posture is cut into at least `pieces`, as far as its segments allow.
        """
        chosen = (segment for segment in self.usable if only is None or segment.id in only)
        batches = []
        for group in _grouped(chosen, lambda segment: (speaker_of(segment), posture_of(segment))):
            bounds = np.cumsum([0, *map(self.length, group)])
            size = min(_BATCH_FRAMES, -(-bounds[-1] // pieces))
            cuts = np.unique(bounds[:-1] // size, return_index=True)[1].tolist()
            for begin, end in itertools.pairwise([*cuts, len(group)]):
                batches.append(Batch(group[begin:end], bounds[begin : end + 1] - bounds[begin]))
        return batches

    @cached_property
    def _speech_cmvn(self) -> dict[Speaker, np.ndarray]:
        bands = self.dimension if self.settings.get("kind") == "fbank" else 1  # else c0 is the level
        moments = {}
        for own in _grouped(self.usable, speaker_of):
            frames = self.read(own[:: 1 + sum(map(self.length, own)) // _ENOUGH_FRAMES])
            moments[speaker_of(own[0])] = speech_moments(frames, frames[:, :bands].mean(1))
        return moments

    def _normalise(self, frames: np.ndarray, speaker: Speaker, norm: Norm, on_speech: bool = False) -> np.ndarray:
        mean, deviation = (self._speech_cmvn if on_speech else self._cmvn)[speaker]
        return normalise(frames, mean, np.maximum(deviation, _LEAST_DEVIATION), norm)

    def normalised(self, batch: Batch, norm: Norm, on_speech: bool = False) -> np.ndarray:
        return self._normalise(self.read(batch.segments), batch.speaker, norm, on_speech)

    def frames(self, batch: Batch, pipeline: Pipeline) -> np.ndarray:
        """A batch's frames, as a model with this pipeline sees them."""
        return pipeline.apply(self.normalised(batch, pipeline.norm, pipeline.on_speech), batch.offsets)

    def by_stream(self, segment: Segment, norm: Norm, part: slice = slice(None)) -> np.ndarray:
        """A segment's normalised frames, or a part of them: [frames, streams, dimension]."""
        rows = range(*self.spans[segment.id])[part]
        frames = self._normalise(self._read_spans([(rows.start, rows.stop)]), speaker_of(segment), norm)
        return frames.reshape(-1, self.streams, self.dimension)


def by_speaker(batches: list[Batch]) -> list[list[int]]:
    """The indices of each speaker's batches."""
    return [list(own) for _, own in itertools.groupby(range(len(batches)), lambda index: batches[index].speaker)]

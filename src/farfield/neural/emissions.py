"""A CTC model's output for the segments of a manifest.

A folder holds `emissions.f16` (little-endian float16 log-probabilities, [frames, units], one segment after another),
`emissions.json` (the frame shift, and where each segment lies), the units and the manifest.
"""

import itertools
import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from farfield.corpus.manifests import Segment, read_segments
from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.lang.subwords import Units

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_INDEX, _FRAMES, _MANIFEST = "emissions.json", "emissions.f16", "segments.jsonl.gz"
_STORED = np.dtype("<f2")
_FLOOR = -1000.0  # keeps every path's cost finite


def as_stored(frames: np.ndarray) -> np.ndarray | None:
    """None for output that has no frames or holds a NaN."""
    usable = len(frames) and np.isfinite(frames.max())
    return np.ascontiguousarray(np.maximum(frames, _FLOOR), _STORED) if usable else None


def write_emissions(
    items: Iterable[tuple[str, np.ndarray]], manifest: Path, units: Units, frame_shift: int, out_dir: Path
) -> None:
    """Store each segment id's [frames, units] log-probabilities, which may come in any order.

    `frame_shift` is in samples. A segment that is not given, has no frames or holds a NaN counts as failed.
    """
    spans, row = {}, 0
    with (out_dir / _FRAMES).open("wb") as file:
        for name, frames in items:
            if (stored := as_stored(frames)) is not None:
                if frames.shape[1:] != (len(units),):
                    raise ValueError(f"{name}: output of shape {frames.shape} for {len(units)} units")
                file.write(stored.data)
                spans[name], row = (row, row + len(frames)), row + len(frames)
    write_record(out_dir / _INDEX, FORMAT_VERSION, {"frame_shift": frame_shift, "spans": spans})
    units.save(out_dir)
    shutil.copyfile(manifest, out_dir / _MANIFEST)
    if failed := sum(segment.id not in spans for segment in read_segments(manifest)):
        logger.warning("%d segments of %s have no output, and count as failed", failed, manifest)


class Emissions:
    """What `write_emissions` wrote."""

    def __init__(self, directory: Path) -> None:
        index = read_record(directory / _INDEX, FORMAT_VERSION)
        self.directory = directory
        self.units = Units.load(directory)
        self.frame_shift: int = index["frame_shift"]
        self.spans: dict[str, tuple[int, int]] = index["spans"]
        self.segments = read_segments(directory / _MANIFEST)
        self.usable = [segment for segment in self.segments if segment.id in self.spans]

    def length(self, segment: Segment) -> int:
        begin, end = self.spans[segment.id]
        return end - begin

    def batches(self, frames: int) -> list[list[Segment]]:
        """The usable segments in order, in groups that begin about `frames` apart."""
        starts = itertools.accumulate(map(self.length, self.usable), initial=0)
        groups = itertools.groupby(zip(self.usable, starts, strict=False), lambda pair: pair[1] // frames)
        return [[segment for segment, _ in group] for _, group in groups]

    def read(self, segment: Segment) -> np.ndarray:
        """Float32 log-probabilities: [frames, units]."""
        path, width = self.directory / _FRAMES, len(self.units)
        count, offset = self.length(segment) * width, self.spans[segment.id][0] * width * _STORED.itemsize
        if len(values := np.fromfile(path, _STORED, count, offset=offset)) < count:
            raise InputError(f"{path}: is cut short; run the model again")
        return values.reshape(-1, width).astype(np.float32)

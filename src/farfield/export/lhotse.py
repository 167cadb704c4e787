"""Lhotse manifests, which `--corpus` reads again."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.reader import inspect_file
from farfield.corpus.manifests import Recording, Segment, as_supervision, write_manifest, write_recordings
from farfield.export.copies import copy_of
from farfield.export.material import Exported, file_name
from farfield.features.mel import FRAME_SHIFT

_TOLERANCE = 0.025  # seconds by which Lhotse lets a file differ from its manifest


def _fitted(part: Exported, recording: Recording) -> Recording:
    """The recording in files of one rate and length whose channels are all used, as Lhotse wants; copied if need be."""
    if recording.sources[0].path.is_relative_to(part.final):  # written by this export
        return recording
    files = [inspect_file(source.path) for source in recording.sources]
    rate = files[0].rate if len({file.rate for file in files}) == 1 else SAMPLE_RATE
    frames, sources = max(file.frames if file.rate == rate else file.num_samples for file in files), []
    for source, file in zip(recording.sources, files, strict=True):
        whole = file.plain and file.rate == rate and file.num_channels == len(source.channels) and not source.columns
        fits = whole and frames - file.frames <= _TOLERANCE * rate
        sources.append(source if fits else copy_of(part, recording.id, source, file, rate, frames))
    return replace(recording, sources=tuple(sources), sample_rate=rate, num_samples=frames)


def _write_recordings(part: Exported, name: str, recordings: dict[str, Recording]) -> None:
    write_recordings(part.folder / name, (_fitted(part, one) for one in recordings.values()))


def _supervision(part: Exported, segment: Segment) -> dict[str, Any]:
    channels = part.arrays[segment.meeting].channels
    return as_supervision(segment) | {"channel": channels if len(channels) > 1 else channels[0]}


def _hypotheses(part: Exported) -> Iterator[dict[str, Any]]:
    for segment in part.segments:
        words = (part.hypotheses or {})[segment.id]
        timed = [[word.text, word.start / SAMPLE_RATE, (word.end - word.start) / SAMPLE_RATE] for word in words]
        yield _supervision(part, segment) | {"text": " ".join(one.text for one in words), "alignment": {"word": timed}}


def _feature_cuts(part: Exported) -> Iterator[dict[str, Any]]:
    """Cuts with a frame for each shift, as Lhotse counts: the first and last are repeated where no window fitted."""
    (part.folder / "feats").mkdir()
    for segment, frames in part.frames():
        if frames is None:
            continue
        lacking = (segment.end - segment.start + FRAME_SHIFT // 2) // FRAME_SHIFT - len(frames)
        frames = np.pad(frames, [(lacking // 2, lacking - lacking // 2), (0, 0)], "edge")
        np.save(part.folder / "feats" / (key := f"{file_name(segment.id)}.npy"), frames)
        span = {"start": segment.start / SAMPLE_RATE, "duration": segment.seconds}
        features = span | {
            "type": (part.features or {})[segment.id].settings["kind"],
            "num_frames": frames.shape[0],
            "num_features": frames.shape[1],
            "frame_shift": FRAME_SHIFT / SAMPLE_RATE,
            "sampling_rate": SAMPLE_RATE,
            "storage_type": "numpy_files",
            "storage_path": str(part.final / "feats"),
            "storage_key": key,
            "recording_id": segment.meeting,
            "channels": 0,
        }
        supervision = as_supervision(segment) | {"start": 0, "channel": 0}
        yield span | {
            "id": segment.id,
            "channel": 0,
            "supervisions": [supervision],
            "features": features,
            "type": "MonoCut",
        }


def write_lhotse(part: Exported) -> None:
    if part.arrays != part.headsets:
        _write_recordings(part, "recordings.jsonl.gz", part.arrays)
        write_manifest(part.folder / "supervisions.jsonl.gz", (_supervision(part, one) for one in part.segments))
    if part.headsets:
        _write_recordings(part, "ihm_recordings.jsonl.gz", part.headsets)
        worn = (
            one
            for one in part.segments
            if one.meeting in part.headsets and one.headset in part.headsets[one.meeting].channels
        )
        write_manifest(part.folder / "ihm_supervisions.jsonl.gz", map(as_supervision, worn))
    if part.features is not None:
        write_manifest(part.folder / "cuts.jsonl.gz", _feature_cuts(part))
    if part.hypotheses:
        write_manifest(part.folder / "hypotheses.jsonl.gz", _hypotheses(part))

"""Running a front-end on a meeting of a corpus, or on samples at 16 kHz."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.inputs import read_audio
from farfield.audio.reader import FileSignal, open_columns
from farfield.choices import Device
from farfield.corpus.manifests import (
    ARRAYS,
    HEADSETS,
    SUPERVISIONS,
    Recording,
    Segment,
    by_meeting,
    read_recordings,
    read_segments,
)
from farfield.errors import InputError
from farfield.frontend.chain import Frontend, load_frontend
from farfield.frontend.enhanced import reference_index, store_recording, store_reference, store_segments
from farfield.frontend.run import FrontendRun, check_channels
from farfield.frontend.shard_writer import ShardWriter
from farfield.frontend.shards import group_recordings, is_shard
from farfield.frontend.shared_blocks import Opening, resume, store_opening

log = logging.getLogger(__name__)


def _open(frontend: Frontend, recording: Recording) -> FileSignal:
    locations = recording.locations
    check_channels(frontend, locations, recording.id)
    return open_columns({channel: locations[channel] for channel in frontend.channels_to_open(locations)})


def _picked_channels(frontend: Frontend, run: FrontendRun) -> Sequence[int] | None:
    """The original channels that are the output, if it need not be stored."""
    if frontend.copies_audio or run.mended:
        return None
    with run.through(frontend.blocks) as (picked, _):
        return picked.channels


def enhance_meeting(
    frontend: Frontend,
    recording: Recording,
    activity: Sequence[Segment],
    wanted: Sequence[Segment],
    array: ArrayGeometry | None,
    device: Device,
    out_dir: Path,
    shared_dir: Path | None = None,
) -> None:
    """Fill `out_dir` for `EnhancedAudio`. `recording` is the headsets' or the array's, as the front-end asks.

    `shared_dir` is what `run_opening` made of the front-end's first blocks.
    """
    audio = _open(frontend, recording)
    run = FrontendRun(frontend, audio, recording.id, activity, array, device, scratch_dir=out_dir, side_dir=out_dir)
    if shared_dir:
        resume(run, shared_dir / recording.id, out_dir)
    if frontend.per_segment:
        store_segments(out_dir, run.segments(wanted))
    elif channels := _picked_channels(frontend, run):
        store_reference(out_dir, audio, channels, frontend.uses_headsets)
    else:
        store_recording(out_dir, run.chunks())


def enhance_shard(
    frontend: Frontend,
    recordings: Sequence[Recording],
    activity: Sequence[Segment],
    wanted: Sequence[Segment],
    array: ArrayGeometry | None,
    device: Device,
    out_dir: Path,
    shared_dir: Path | None = None,
) -> None:
    """`enhance_meeting` for each of many short recordings, into one folder."""
    activity_in, wanted_in = by_meeting(activity), by_meeting(wanted)
    with ShardWriter(out_dir) as shard:
        for recording in recordings:
            name, audio = recording.id, _open(frontend, recording)
            run = FrontendRun(frontend, audio, name, activity_in.get(name, ()), array, device, out_dir, shard.side_dir)
            if shared_dir:
                resume(run, shared_dir / name, shard.side_dir)
            if frontend.per_segment:
                shard.add_segments(name, run.segments(wanted_in.get(name, ())))
            elif channels := _picked_channels(frontend, run):
                shard.add(name, reference_index(audio, channels, frontend.uses_headsets))
            else:
                shard.add_recording(name, run.chunks())
        shard.finish()


def run_opening(
    opening: Opening, recordings: Sequence[Recording], array: ArrayGeometry | None, device: Device, out_dir: Path
) -> None:
    """Store what the blocks that some front-ends share make of each recording."""
    for recording in recordings:
        (folder := out_dir / recording.id).mkdir()
        run = FrontendRun(opening, _open(opening, recording), recording.id, (), array, device, out_dir, folder)
        store_opening(opening, run, folder)


def corpus_groups(
    data_dir: Path, manifest: str, out_dir: Path
) -> Iterator[tuple[Path, list[Recording], list[Segment]]]:
    """A new folder in `out_dir` for each meeting or shard of a prepared corpus, with its recordings and segments."""
    recordings, segments = read_recordings(data_dir / manifest), by_meeting(read_segments(data_dir / SUPERVISIONS))
    for name, members in group_recordings(recordings.values()).items():
        if Path(name).name != name or name == "..":
            raise InputError(f"{data_dir}: the recording id '{name}' cannot name a folder")
        (out_dir / name).mkdir()
        own = [segment for meeting in members for segment in segments.get(meeting, ())]
        yield out_dir / name, [recordings[meeting] for meeting in members], own


def enhance_corpus(
    frontend: Frontend, data_dir: Path, array: ArrayGeometry | None, device: Device, out_dir: Path
) -> None:
    """Every meeting of a prepared corpus, each into `out_dir/<meeting>` or a shard."""
    for folder, recordings, turns in corpus_groups(data_dir, HEADSETS if frontend.uses_headsets else ARRAYS, out_dir):
        log.info("%s: %s", frontend.name, folder.name)
        if is_shard(folder.name):
            enhance_shard(frontend, recordings, turns, turns, array, device, folder)
        else:
            enhance_meeting(frontend, recordings[0], turns, turns, array, device, folder)


def check_use(frontend: Frontend, num_channels: int, has_turns: bool, array: ArrayGeometry | None, name: str) -> None:
    """Refuse what cannot work outside a corpus."""
    if (frontend.needs_activity or frontend.per_segment) and not has_turns:
        raise InputError(
            f"front-end {frontend.name} needs to know who speaks when; give an RTTM file (--rttm) or turns"
        )
    if frontend.uses_headsets and num_channels > 1:
        raise InputError(f"{name}: only a corpus says whose headset is which; give {frontend.name} a single channel")
    if array is not None:
        array.check_channels(num_channels, name)


def default_frontend(num_channels: int, has_turns: bool, separator: str = "gss") -> str:
    return "sdm" if num_channels == 1 else separator if has_turns else "ds8"


def _run_in_memory(
    frontend: Frontend | str, samples: np.ndarray, turns: Sequence[Segment], array: ArrayGeometry | None, device: Device
) -> FrontendRun:
    frontend = frontend if isinstance(frontend, Frontend) else load_frontend(frontend)
    audio = read_audio(samples, SAMPLE_RATE)
    check_use(frontend, audio.signal.num_channels, bool(turns), array, audio.name)
    return FrontendRun(frontend, audio.signal, audio.name, turns, array, device)


def enhance_samples(
    frontend: Frontend | str, samples: np.ndarray, array: ArrayGeometry | None = None, device: Device = "auto"
) -> np.ndarray:
    """Run a front-end: [channels, samples] at 16 kHz -> float32 [streams, samples]."""
    return np.concatenate(list(_run_in_memory(frontend, samples, (), array, device).chunks()), axis=1)


def enhance_segments(
    frontend: Frontend | str,
    samples: np.ndarray,
    turns: Sequence[Segment],
    array: ArrayGeometry | None = None,
    device: Device = "auto",
) -> dict[str, np.ndarray | None]:
    """Each turn's float32 [streams, samples] by its id, from [channels, samples] at 16 kHz; None where it failed."""
    outcomes = _run_in_memory(frontend, samples, turns, array, device).segments(turns)
    return {segment.id: None if isinstance(result, str) else result for segment, result in outcomes}

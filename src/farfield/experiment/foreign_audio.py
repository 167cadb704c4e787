"""Audio that was enhanced elsewhere, stored as a front-end's output: a file for each recording, or for each segment."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.reader import AUDIO_ENDINGS, inspect_file, microphones_in, open_audio
from farfield.audio.signal import Signal
from farfield.corpus.manifests import Recording, Segment, by_meeting
from farfield.corpus.own.inventory import Inventory
from farfield.errors import InputError
from farfield.export.material import file_name
from farfield.frontend.enhanced import store_recording, store_segments
from farfield.frontend.shard_writer import ShardWriter
from farfield.recognisers.keys import Part

logger = logging.getLogger(__name__)

_TOLERATED = SAMPLE_RATE // 2  # by which a length may differ; beamformers drop a last frame or two


def _folded(name: str) -> str:
    return "_".join(unicodedata.normalize("NFC", name).split()).casefold()


def _named(names: Iterable[str], by_stem: Mapping[str, list[Path]]) -> dict[str, Path]:
    """The file of each id that has one, under that id or under the name that an export gives it."""
    found = {}
    for name in names:
        paths = by_stem.get(_folded(name)) or by_stem.get(_folded(file_name(name)), [])
        if len(paths) > 1:
            raise InputError(f"both {paths[0]} and {paths[1]} could be the audio of {name}; keep one")
        if paths:
            found[name] = paths[0]
    return found


def files_for(folder: Path, parts: Mapping[Part, Sequence[Segment]]) -> dict[str, Path]:
    """The files at any depth of `folder` for these parts: by recording, or else by segment."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of enhanced audio")
    inventory, by_stem = Inventory(folder), defaultdict(list)
    files: dict[str, Path] = {}
    for path in (inventory.folder / name for name in inventory.ending_in(*AUDIO_ENDINGS)):
        by_stem[_folded(path.stem)].append(path)
    for part, segments in parts.items():
        files |= _named(by_meeting(segments), by_stem)
        rest = [one for one in segments if one.meeting not in files]
        cut = _named((one.id for one in rest), by_stem)
        if rest and part.turns == "estimated":
            raise InputError(f"{folder}: has no {rest[0].meeting}.wav, and 'turns: estimated' needs whole recordings")
        if rest and not cut:
            advice = "; to train on other audio, give the entry 'trained_on'" if part.name == "train" else ""
            raise InputError(
                f"{folder}: has neither {rest[0].meeting}.wav nor {rest[0].id}.wav, "
                f"and the {part.name} part of {part.set} needs one{advice}"
            )
        files |= cut
    return files


def _opened(path: Path, name: str, num_samples: int) -> Signal:
    if (channels := microphones_in(inspect_file(path))) > 1:
        raise InputError(f"{path}: has {channels} channels, but enhanced audio is one signal")
    audio = open_audio(path).select([0])
    if abs(audio.num_samples - num_samples) > _TOLERATED:
        seconds = audio.num_samples / SAMPLE_RATE, num_samples / SAMPLE_RATE
        raise InputError(
            f"{path}: lasts {seconds[0]:.2f} s, but {name} lasts {seconds[1]:.2f} s, so the transcript's times cannot "
            "be trusted in it; give audio that starts and ends with the original"
        )
    return audio


def _whole(recording: Recording, files: Mapping[str, Path]) -> Signal:
    return _opened(files[recording.id], recording.id, recording.num_samples * SAMPLE_RATE // recording.sample_rate)


def check_audio(recordings: Sequence[Recording], segments: Sequence[Segment], files: Mapping[str, Path]) -> None:
    """Refuse what `import_audio` would, from the files' headers."""
    for recording in recordings:
        if recording.id in files:
            _whole(recording, files)
    for segment in segments:
        if segment.id in files:
            _opened(files[segment.id], segment.id, segment.end - segment.start)


def _outcomes(segments: Iterable[Segment], files: Mapping[str, Path]) -> Iterator[tuple[Segment, np.ndarray | str]]:
    for segment in segments:
        if segment.id in files and (length := segment.end - segment.start) > 0:
            yield segment, _opened(files[segment.id], segment.id, length).read(0, length)
        else:
            logger.warning("segment %s failed: it has no audio file", segment.id)
            yield segment, "it has no audio file"


def import_audio(
    recordings: Sequence[Recording],
    segments: Sequence[Segment],
    files: Mapping[str, Path],
    as_shard: bool,
    out_dir: Path,
) -> None:
    """`files` is by recording or by segment. A recording without a file of its own is stored as its `segments`."""
    segments_in = by_meeting(segments)
    if as_shard:
        with ShardWriter(out_dir) as shard:
            for recording in recordings:
                if recording.id in files:
                    shard.add_recording(recording.id, _whole(recording, files).chunks())
                else:
                    shard.add_segments(recording.id, _outcomes(segments_in.get(recording.id, ()), files))
            shard.finish()
    elif recordings[0].id in files:
        store_recording(out_dir, _whole(recordings[0], files).chunks())
    else:
        store_segments(out_dir, _outcomes(segments, files))

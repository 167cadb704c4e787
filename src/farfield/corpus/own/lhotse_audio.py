"""The files behind Lhotse's recordings and cuts. What needs more than a choice of channels is left to Lhotse."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from farfield.audio import SAMPLE_RATE
from farfield.corpus.own.commands import place_of, read_command, require_permission
from farfield.corpus.own.conversion import Conversion
from farfield.corpus.own.listing import ArrayFile, Listing
from farfield.errors import InputError

_NOT_AUDIO = ("supervisions", "features", "custom")


def _refuse_other_sources(kind: str, where: str) -> None:
    if kind not in ("file", "command"):
        raise InputError(f"{where}: has a '{kind}' source, not 'file' or 'command'; nothing is fetched")


def converted(cut: Any, folder: Path, where: str, listing: Listing) -> Path:
    """The file into which Lhotse will load a cut. Every source is checked, also that of an impulse response."""
    reads: list[Path] = []

    def checked(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(checked, value))
        if not isinstance(value, dict):
            return value
        if "source" not in value:
            return {key: checked(item) for key, item in value.items() if key not in _NOT_AUDIO}
        _refuse_other_sources(value["type"], where)
        if value["type"] == "file":
            reads.append(path := listing.locate(value["source"], folder, where))
            return value | {"source": str(path)}
        require_permission(value["source"], where, listing)
        root, named = place_of(value["source"], folder)
        reads.extend(named)
        return value | {"source": f"cd {shlex.quote(str(root))} && {value['source']}"}

    return listing.convert(Conversion("cut", json.dumps(checked(cut.to_dict())), tuple(reads)))


def _changes_sound(recording: Any) -> bool:
    """Whether transforms do more than resample. Our reader resamples by itself."""
    transforms = recording.to_dict()["transforms"] if recording.transforms else ()
    return any(one["name"] != "Resample" or one["kwargs"]["target_sampling_rate"] < SAMPLE_RATE for one in transforms)


def files_of(recording: Any, wanted: Sequence[int], folder: Path, where: str, listing: Listing) -> list[ArrayFile]:
    """The `wanted` channels, under Lhotse's numbers."""
    if not wanted or min(wanted) < 0:
        raise InputError(f"{where}: {recording.id} has no channel, or a negative one")
    held = [channel for source in recording.sources for channel in source.channels]
    if _changes_sound(recording):
        cut = replace(recording, channel_ids=list(wanted)).to_cut()
        rows = sorted(wanted, key=lambda channel: held.index(channel) if channel in held else len(held))
        return [ArrayFile(where, converted(cut, folder, where, listing), tuple(rows))]
    if lacking := set(wanted) - set(held):
        raise InputError(f"{where}: {recording.id} has no source for channel {min(lacking)}")
    files = []
    for source in recording.sources:
        if rows := [row for row, channel in enumerate(source.channels) if channel in wanted]:
            _refuse_other_sources(source.type, where)
            if source.type == "file":
                parts = [ArrayFile(where, listing.locate(source.source, folder, where), 0)]
            else:
                parts = read_command(source.source.strip(), folder, where, listing)
            places = [(part.path, column) for part in parts for column in part.columns or range(len(source.channels))]
            if len(places) <= rows[-1]:
                raise InputError(f"{where}: the command gives {len(places)} channel(s), not {len(source.channels)}")
            for path in dict.fromkeys(places[row][0] for row in rows):
                own = [(int(source.channels[row]), places[row][1]) for row in rows if places[row][0] == path]
                files.append(ArrayFile(where, path, *zip(*own, strict=True)))
    return files


def renumbered(files: list[ArrayFile]) -> list[ArrayFile]:
    """The files with their channels numbered from 0 without gaps."""
    numbers = {file: file.channels for file in files if isinstance(file.channels, tuple)}
    order = sorted(channel for channels in numbers.values() for channel in channels)
    return [file._replace(channels=tuple(map(order.index, channels))) for file, channels in numbers.items()]

"""A Kaldi data folder, or one for each part. `array.scp` and `headset.scp` add what Kaldi has no files for."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from farfield.corpus.manifests import ALL, KEPT_FOR_TOTAL, UNLABELLED
from farfield.corpus.own.commands import read_command
from farfield.corpus.own.inventory import Inventory, Reason
from farfield.corpus.own.kaldi_folders import AUDIO_LISTS, data_folders, files_in
from farfield.corpus.own.listing import ArrayFile, Entry, Headset, Listing
from farfield.corpus.own.parts import roles
from farfield.corpus.tables import Table, TableLine, parse_number, parse_seconds, parse_span, read_table
from farfield.errors import InputError

FORMS = {
    "wav.scp": "recording path",
    "array.scp": "recording channel path",
    "headset.scp": "recording speaker path",
    "text": "utterance words",
    "segments": "utterance recording start end [channel]",
    "utt2spk": "utterance speaker",
    "utt2class": "utterance class",
    "utt2overlap": "utterance share",
    "spk2scope": "speaker scope",
}
Arrays = dict[str, list[ArrayFile]]


def _audio(line: TableLine, folder: Path, listing: Listing) -> list[ArrayFile]:
    assert line.values
    if (written := line.values[0]).endswith("|"):
        return read_command(written[:-1].strip(), folder, line.where, listing)
    return [ArrayFile(line.where, listing.locate(written, folder, line.where), 0)]


def _one_file(line: TableLine, folder: Path, listing: Listing) -> ArrayFile:
    file, *others = _audio(line, folder, listing)
    if others:
        raise InputError(f"{line.where}: merges several files; give each a line of its own")
    return file


def _read_audio(tables: dict[str, Table], folder: Path, listing: Listing) -> Arrays:
    """A recording that `array.scp` lists is not looked up in `wav.scp`."""
    arrays: Arrays = {}
    for key, line in tables.get("array.scp", {}).items():
        name, _, channel = key.rpartition(" ")
        files = arrays.setdefault(name or key, [])
        with listing.problems.noting():
            if line.values and not re.fullmatch(r"0*[1-9][0-9]{0,2}", channel):
                raise InputError(f"{line.where}: the channel is '{channel}'; expected a number, counted from 1")
            if line.values:
                files.append(_one_file(line, folder, listing)._replace(channels=int(channel) - 1))
    for name, line in tables.get("wav.scp", {}).items():
        if name not in arrays:
            arrays[name] = []
            with listing.problems.noting():
                arrays[name] = _audio(line, folder, listing) if line.values else []
    for key, line in tables.get("headset.scp", {}).items():
        name, _, speaker = key.partition(" ")
        with listing.problems.noting():
            if line.values and name not in arrays:
                raise InputError(f"{line.where}: {name} is not in {folder / 'wav.scp'}")
            if line.values:
                file = _one_file(line, folder, listing)
                listing.headsets[name, speaker] = Headset(line.where, file.path, (file.columns or (0,))[0])
    return arrays


def _one_channel(files: list[ArrayFile], channel: str, where: str) -> list[ArrayFile]:
    """The fifth field of `segments`."""
    if not re.fullmatch(r"[0-9]{1,2}|[AB]", channel):
        raise InputError(f"{where}: the channel is '{channel}'; expected a number, counted from 0")
    number = int(channel) if channel.isdecimal() else "AB".index(channel)
    starts = {file.channels: file for file in files if isinstance(file.channels, int) and file.channels <= number}
    if not starts:
        return []
    file, column = starts[max(starts)], number - max(starts)
    if file.columns and column >= len(file.columns):
        raise InputError(f"{where}: there is no channel {number}, counted from 0, in the audio at {file.where}")
    return [ArrayFile(where, file.path, 0, (file.columns[column] if file.columns else column,))]


def _split_channels(segments: Table, arrays: Arrays, listing: Listing) -> dict[str, str]:
    """Each channel that `segments` names becomes a recording. Returns those of the utterances."""
    named: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for utterance, line in segments.items():
        if line.values and line.values[0] in arrays:
            channel = "".join(line.values[3:])
            named[line.values[0]]["" if channel == "-1" else channel].append(utterance)
    recordings: dict[str, str] = {}
    for recording, channels in named.items():
        files = arrays[recording] if "" in channels else arrays.pop(recording)
        for channel in sorted(filter(None, channels)):
            arrays[name := recording if len(channels) == 1 else f"{recording}-{channel}"] = []
            recordings |= dict.fromkeys(channels[channel], name)
            with listing.problems.noting():
                arrays[name] = _one_channel(files, channel, segments[channels[channel][0]].where)
    return recordings


def _share(line: TableLine | None) -> float | None:
    if not (line and line.values):
        return None
    if not 0 <= (share := parse_number(line.values[0])) <= 1:
        raise InputError(f"{line.where}: the share is '{line.values[0]}'; expected a number from 0 to 1")
    return share


def _is_pooled(line: TableLine | None) -> bool:
    if line and line.values and line.values[0] not in ("corpus", "recording"):
        raise InputError(f"{line.where}: the scope is '{line.values[0]}'; expected 'corpus' or 'recording'")
    return not (line and line.values == ["recording"])


def _span(line: TableLine | None) -> tuple[float, float | None]:
    if not (line and line.values):
        return 0, None
    start, end = line.values[1:3]
    if parse_number(end) == -1:
        return parse_seconds(start, "start", line.where), None
    return parse_span(start, end, line.where)


def _read_folder(folder: Path, part: str | None, listing: Listing) -> None:
    """Read a data folder into a listing that has no recordings yet."""
    problems, tables, files = listing.problems, dict[str, Table](), files_in(folder)
    wanted = [name for name in FORMS if name in ("text", "utt2spk") or name in files]
    for name in wanted:
        with problems.noting():
            path = files.get(name, folder / name)
            tables[name] = read_table(path, FORMS[name], problems, 1 + (name in ("array.scp", "headset.scp")))
            listing.texts.append(path)
    for name in ("spk2utt", "utt2dur"):
        listing.inventory.explain(folder / name, Reason("follows from the other files", loses_data=False))
    arrays = listing.arrays = _read_audio(tables, folder, listing)
    by_channel = _split_channels(tables.get("segments", {}), arrays, listing)
    has_audio_lists = all(name in tables for name in AUDIO_LISTS if name in wanted)
    by_utterance = {
        name: tables[name] for name in ("utt2spk", "segments", "utt2class", "utt2overlap") if name in tables
    }
    for table in by_utterance.values() if "text" in tables else ():
        for utterance, line in table.items():
            if line.values and utterance not in tables["text"]:
                problems.append(f"{line.where}: {utterance} is not in {folder / 'text'}")
    for utterance, line in tables.get("text", {}).items():
        own = {name: table[utterance] for name, table in by_utterance.items() if utterance in table}
        for name in ("utt2spk", "segments"):
            if name in tables and name not in own:
                problems.append(f"{line.where}: {utterance} is not in {folder / name}")
        value = {name: found.values[0] for name, found in own.items() if found.values}
        if value.get("utt2class") == ALL:
            problems.append(f"{own['utt2class'].where}: {KEPT_FOR_TOTAL}")
            del value["utt2class"]
        if not line.values or ("segments" in wanted and "segments" not in value):
            continue
        where, recording = own.get("segments", line).where, by_channel.get(utterance, value.get("segments", utterance))
        if recording not in arrays and has_audio_lists:
            problems.append(f"{where}: {recording} is not in {folder / 'wav.scp'}")
        with problems.noting():
            speaker, label = value.get("utt2spk", utterance), value.get("utt2class", UNLABELLED)
            pooled, share = _is_pooled(tables.get("spk2scope", {}).get(speaker)), _share(own.get("utt2overlap"))
            said = (*_span(own.get("segments")), line.values[0])
            listing.entries.append(
                Entry(where, utterance, recording, speaker, *said, part, label, share, pooled=pooled)
            )


def fill(listing: Listing) -> None:
    """A test part that repeats another's ids, as one speech in two conditions does, gets its name in front of them."""
    folders, tested = data_folders(listing), set[str]()
    role = roles({part for part in folders.values() if part})
    for folder, part in folders.items():
        _read_folder(folder, part, own := replace(listing, entries=[], arrays={}, headsets={}))
        names = {entry.id for entry in own.entries} if part and role[part] == "test" else set()
        prefix = f"{part}-" if names & tested else ""
        tested |= names
        listing.entries += [one._replace(id=prefix + one.id, meeting=prefix + one.meeting) for one in own.entries]
        listing.headsets |= {(prefix + name, speaker): one for (name, speaker), one in own.headsets.items()}
        for name, files in own.arrays.items():
            listing.add_array(prefix + name, files)


def read(folder: Path) -> Listing:
    """Read a Kaldi folder of speech to simulate from, whose commands are never run."""
    fill(listing := Listing(Inventory(folder), run_commands=None))
    return listing

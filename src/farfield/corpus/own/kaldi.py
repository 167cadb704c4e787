"""A Kaldi data folder, or one for each part. `array.scp` and `headset.scp` add what Kaldi has no files for."""

import re
from pathlib import Path

from farfield.corpus.manifests import ALL, KEPT_FOR_TOTAL, UNLABELLED
from farfield.corpus.own.listing import ArrayFile, Entry, Headset, Listing, locate, with_part_folders
from farfield.corpus.tables import Line, Table, parse_seconds, parse_span, read_table
from farfield.errors import InputError

FORMS = {
    "wav.scp": "recording path",
    "array.scp": "recording channel path",
    "headset.scp": "recording speaker path",
    "text": "utterance words",
    "segments": "utterance recording start end",
    "utt2spk": "utterance speaker",
    "utt2class": "utterance class",
    "utt2overlap": "utterance share",
    "spk2scope": "speaker scope",
}
_AUDIO_LISTS = ("wav.scp", "array.scp")


def find(folder: Path) -> dict[Path, str | None]:
    """The data folders and their parts. A folder that is one itself is the whole corpus."""
    found = {
        path: part
        for path, part in with_part_folders(folder).items()
        if any((path / n).is_file() for n in _AUDIO_LISTS)
    }
    return {folder: None} if folder in found else found


def _audio_path(line: Line, folder: Path) -> Path:
    assert line.values
    if (written := line.values[0]).endswith("|"):
        raise InputError(f"{line.where}: is a command, and commands are never run; give the audio file's path")
    return locate(written, folder, line.where)


def _read_audio(tables: dict[str, Table], folder: Path, listing: Listing) -> set[str]:
    """Returns the folder's recordings. One that `array.scp` lists is not looked up in `wav.scp`."""
    lines = {tuple(key.partition(" ")[::2]): line for key, line in tables.get("array.scp", {}).items()}
    listed = {name for name, _ in lines}
    lines |= {(name, "1"): line for name, line in tables.get("wav.scp", {}).items() if name not in listed}
    arrays: dict[str, list[ArrayFile]] = {name: [] for name, _ in lines}
    for (name, channel), line in lines.items():
        with listing.problems.noting():
            if line.values and not re.fullmatch(r"0*[1-9][0-9]{0,2}", channel):
                raise InputError(f"{line.where}: the channel is '{channel}'; expected a number, counted from 1")
            if line.values:
                arrays[name].append(ArrayFile(line.where, _audio_path(line, folder), int(channel) - 1))
    for name, files in arrays.items():
        listing.add_array(name, files)
    for key, line in tables.get("headset.scp", {}).items():
        name, _, speaker = key.partition(" ")
        with listing.problems.noting():
            if line.values and name not in arrays:
                raise InputError(f"{line.where}: {name} is not in {folder / 'wav.scp'}")
            if line.values:
                listing.headsets[name, speaker] = Headset(line.where, _audio_path(line, folder))
    return set(arrays)


def _share(line: Line | None) -> float | None:
    if not (line and line.values):
        return None
    if not re.fullmatch(r"0(\.[0-9]*)?|1(\.0*)?", line.values[0]):
        raise InputError(f"{line.where}: the share is '{line.values[0]}'; expected a number from 0 to 1")
    return float(line.values[0])


def _is_pooled(line: Line | None) -> bool:
    if line and line.values and line.values[0] not in ("corpus", "recording"):
        raise InputError(f"{line.where}: the scope is '{line.values[0]}'; expected 'corpus' or 'recording'")
    return not (line and line.values == ["recording"])


def _read_folder(folder: Path, part: str | None, listing: Listing) -> None:
    problems, tables = listing.problems, dict[str, Table]()
    wanted = [name for name in FORMS if name in ("text", "utt2spk") or (folder / name).exists()]
    for name in wanted:
        with problems.noting():
            tables[name] = read_table(folder / name, FORMS[name], problems, 1 + (name in ("array.scp", "headset.scp")))
            listing.texts.append(folder / name)
    recordings = _read_audio(tables, folder, listing)
    has_audio_lists = all(name in tables for name in _AUDIO_LISTS if name in wanted)
    for name in ("segments", "utt2spk", "utt2class", "utt2overlap") if "text" in tables else ():
        for utterance, line in tables.get(name, {}).items():
            if line.values and utterance not in tables["text"]:
                problems.append(f"{line.where}: {utterance} is not in {folder / 'text'}")
    for utterance, line in tables.get("text", {}).items():
        own = {name: table[utterance] for name, table in tables.items() if utterance in table}
        for name in ("utt2spk", "segments"):
            if name in tables and name not in own:
                problems.append(f"{line.where}: {utterance} is not in {folder / name}")
        value = {name: found.values[0] for name, found in own.items() if found.values}
        if value.get("utt2class") == ALL:
            problems.append(f"{own['utt2class'].where}: {KEPT_FOR_TOTAL}")
            del value["utt2class"]
        if "segments" in wanted and "segments" not in value:
            continue
        where, recording = own.get("segments", line).where, value.get("segments", utterance)
        if recording not in recordings and has_audio_lists:
            problems.append(f"{where}: {recording} is not in {folder / 'wav.scp'}")
        with problems.noting():
            first, last = (own["segments"].values or [])[1:] if "segments" in own else ("0", "-1")
            to_the_end = re.fullmatch(r"-1(\.0*)?", last)
            start, end = (parse_seconds(first, "start", where), None) if to_the_end else parse_span(first, last, where)
            speaker, label = value.get("utt2spk", utterance), value.get("utt2class", UNLABELLED)
            share = _share(own.get("utt2overlap"))
            pooled = _is_pooled(tables.get("spk2scope", {}).get(speaker))
            listing.entries.append(
                Entry(
                    where, utterance, recording, speaker, start, end, value["text"], part, label, share, pooled=pooled
                )
            )


def read(folder: Path) -> Listing:
    listing = Listing()
    for path, part in find(folder).items():
        _read_folder(path, part, listing)
    return listing

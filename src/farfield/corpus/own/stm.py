"""A folder of audio with NIST's STM transcripts. The names of the audio files say which recording they belong to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from farfield.corpus.manifests import UNLABELLED, segment_id
from farfield.corpus.own.listing import ArrayFile, Entry, Headset, Listing, part_named
from farfield.corpus.tables import parse_span
from farfield.errors import InputError
from farfield.files import read_fields

_DEPTH = 3  # of folders; a work folder's own STM and audio files lie deeper
_AUDIO_ENDINGS = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph")
_CHANNEL = re.compile(r"(?:(.+?)[._-])??(?:(?:ch|channel|mic|array1)[._-]?)?([0-9]{1,3})", re.IGNORECASE)
_HEADSET = re.compile(r"(?:(.+)[._-])?headset[._-](.+)", re.IGNORECASE)
_LABEL = re.compile(r"<([^<>]*)>")
_ALTERNATIVES = re.compile(r"\{ ([^{}]*?) / [^{}]*\}")
_OPTIONAL = re.compile(r"(?<!\S)\((\S+)\)(?!\S)")


def _files(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    paths = (path for depth in range(_DEPTH) for path in folder.glob("[!.]*/" * depth + "[!.]*"))
    return sorted(path for path in paths if path.suffix.lower() in endings and path.is_file())


def find(folder: Path) -> list[Path]:
    return _files(folder, (".stm",))


def _spoken(words: list[str]) -> str:
    """The first of each `{ a / b }`, where `@` is no word, and an optional `(uh)` as it stands."""
    text = _ALTERNATIVES.sub(lambda found: "" if found[1] == "@" else found[1], " ".join(words))
    return _OPTIONAL.sub(r"\1", text)


def _read_entries(folder: Path, listing: Listing) -> Iterator[Entry]:
    lines, declared = [], set()
    for path in listing.texts:
        part = part_named([path.stem, *reversed(path.relative_to(folder).parent.parts)])
        with listing.problems.noting():
            for number, fields in read_fields(path):
                if fields[0].startswith(";;"):
                    declared.update(re.findall(r'LABEL "([^"]+)"', " ".join(fields)))
                elif len(fields) < 5:
                    listing.problems.append(f"{path}:{number}: expected 'recording channel speaker start end words'")
                elif "ignore_time_segment_in_scoring" not in map(str.lower, fields[5:]):
                    lines.append((f"{path}:{number}", part, fields, _LABEL.fullmatch("".join(fields[5:6]))))
    # The label is optional, and a first word such as <unk> looks the same.
    labelled = 2 * sum(bool(found) for *_, found in lines) > len(lines)
    for where, part, (recording, _, speaker, first, last, *words), found in lines:
        label = UNLABELLED
        if found and (labelled or "," in found[1] or found[1] in declared):
            label, words = found[1] or UNLABELLED, words[1:]
        if speaker.lower() != "inter_segment_gap":
            with listing.problems.noting():
                span = parse_span(first, last, where)
                name = segment_id(speaker, recording, *span)
                yield Entry(where, name, recording, speaker, *span, _spoken(words), part, label)


def _array(whole: list[Path], numbered: list[tuple[int, Path]], where: str, meeting: str) -> list[ArrayFile]:
    if not (whole or numbered):
        raise InputError(f"{where}: there is no {meeting}.wav, and no {meeting}.ch1.wav, {meeting}.ch2.wav and so on")
    if len(whole) + bool(numbered) > 1:
        first, second, *_ = [*whole, *(path for _, path in numbered)]
        raise InputError(f"{where}: both {first} and {second} could be the audio of {meeting}; keep one")
    numbered = numbered or [(1, whole[0])]
    lowest = min(1, min(numbered)[0])
    return [ArrayFile(where, path.resolve(), number - lowest) for number, path in numbered]


def read(folder: Path) -> Listing:
    listing = Listing(find(folder))
    listing.entries = list(_read_entries(folder, listing))
    places = {entry.meeting: entry.where for entry in reversed(listing.entries)}
    whole, numbered = defaultdict(list), defaultdict(list)
    for path in _files(folder, _AUDIO_ENDINGS):
        # Some file systems store accents apart from their letters.
        name, stem, parent = (unicodedata.normalize("NFC", one) for one in (path.name, path.stem, path.parent.name))
        if stem in places or name in places:
            whole[stem if stem in places else name].append(path)
        elif (found := _HEADSET.fullmatch(stem)) and (meeting := found[1] or parent) in places:
            listing.headsets[meeting, found[2]] = Headset(places[meeting], path.resolve())
        elif found := _CHANNEL.fullmatch(stem):
            numbered[found[1] or parent].append((int(found[2]), path))
    for meeting, where in sorted(places.items()):
        listing.arrays[meeting] = []
        with listing.problems.noting():
            listing.arrays[meeting] = _array(whole[meeting], numbered[meeting], where, meeting)
    return listing

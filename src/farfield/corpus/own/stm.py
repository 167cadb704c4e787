"""A folder of audio with NIST's STM transcripts. The names of the audio files say which recording they belong to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from farfield.audio.names import CHANNEL_NAME, meeting_of
from farfield.audio.reader import AUDIO_ENDINGS
from farfield.corpus.manifests import segment_id
from farfield.corpus.own.inventory import Inventory, Reason
from farfield.corpus.own.listing import ArrayFile, Entry, Headset, Listing
from farfield.corpus.own.parts import first_part
from farfield.corpus.stm import read_stm
from farfield.errors import InputError

_HEADSET = re.compile(r"(?:(.+)[._ -])?headset[._ -](.+)", re.IGNORECASE)


def find(inventory: Inventory) -> list[str]:
    return inventory.ending_in(".stm")


def _composed(name: str) -> str:
    """Some file systems store accents apart from their letters."""
    return "_".join(unicodedata.normalize("NFC", name).split())


def _folded(name: str) -> str:
    """A name to compare by. As in SCTK, letter case tells no names apart."""
    return _composed(name).casefold()


def _read_entries(listing: Listing) -> Iterator[Entry]:
    """A name is spelled as it is first in sorted order, so that the order of lines does not matter."""
    turns = []
    for name in map(Path, find(listing.inventory)):
        listing.texts.append(path := listing.inventory.folder / name)
        with listing.problems.noting():
            lines = [line for line in read_stm(path, listing.problems) if line.is_turn]
            # The transcript of `training_day.wav` is no part, but that of `test.wav` is.
            recordings = {_folded(line.recording) for line in lines}
            names = (name.stem, *reversed(name.parent.parts))
            part = first_part(one for one in names if one.isalpha() or _folded(one) not in recordings)
            turns += [(line, part) for line in lines]
    meetings, speakers = (
        {_folded(name): _composed(name) for name in sorted(names, reverse=True)}
        for names in ({line.recording for line, _ in turns}, {line.speaker for line, _ in turns})
    )
    for line, part in turns:
        meeting, speaker = meetings[_folded(line.recording)], speakers[_folded(line.speaker)]
        span = line.start, line.end
        yield Entry(
            line.where, segment_id(speaker, meeting, *span), meeting, speaker, *span, line.text, part, line.label
        )


def _array(whole: list[Path], numbered: list[tuple[int, Path]], where: str, meeting: str) -> list[ArrayFile]:
    if not (whole or numbered):
        raise InputError(f"{where}: there is no {meeting}.wav, and no {meeting}.ch1.wav, {meeting}.ch2.wav and so on")
    if len(whole) + bool(numbered) > 1:
        first, second, *_ = [*whole, *(path for _, path in numbered)]
        raise InputError(f"{where}: both {first} and {second} could be the audio of {meeting}; keep one")
    numbered = numbered or [(1, whole[0])]
    lowest = min(1, min(numbered)[0])
    return [ArrayFile(where, path.resolve(), number - lowest) for number, path in numbered]


def fill(listing: Listing) -> None:
    inventory = listing.inventory
    listing.entries = list(_read_entries(listing))
    first = {_folded(entry.meeting): entry for entry in reversed(listing.entries)}
    speakers = {(_folded(entry.meeting), _folded(entry.speaker)): entry.speaker for entry in listing.entries}
    whole, numbered, strays = defaultdict(list), defaultdict(list), []
    for path in (inventory.folder / name for name in inventory.ending_in(*AUDIO_ENDINGS)):
        name, stem, parent = map(_folded, (path.name, path.stem, path.parent.name))
        if stem in first or name in first:
            whole[stem if stem in first else name].append(path)
        elif (found := _HEADSET.fullmatch(stem)) and (key := found[1] or parent) in first:
            headset, speaker = Headset(first[key].where, path.resolve()), speakers.get((key, found[2]))
            if not speaker:
                inventory.explain(path, Reason(f"the headset of '{found[2]}', who does not speak in {key}"))
            elif (known := listing.headsets.setdefault((first[key].meeting, speaker), headset)) != headset:
                listing.problems.append(f"{path}: both this and {known.path} could be {speaker}'s headset; keep one")
        elif (found := CHANNEL_NAME.fullmatch(stem)) and (key := _folded(meeting_of(found, path))) in first:
            numbered[key].append((int(found["number"]), path))
            if not found["word"]:
                listing.unsure.add(first[key].meeting)
        else:
            strays.append((path, {parent, *(stem[: mark.start()] for mark in re.finditer(r"[\W_]", stem))}))
    for key, entry in sorted(first.items()):
        listing.arrays[entry.meeting] = []
        with listing.problems.noting():
            listing.arrays[entry.meeting] = _array(whole[key], numbered[key], entry.where, entry.meeting)
    for path, keys in strays:
        for meeting in sorted(first[key].meeting for key in keys if key in first and not whole[key])[-1:]:
            listing.problems.append(
                f"{path}: seems to belong to {meeting}, but its name does not say how; "
                f"name it as {meeting}.ch3{path.suffix} or {meeting}.headset-SPEAKER{path.suffix}, or move it away"
            )

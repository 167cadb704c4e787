"""Which of the folders under Kaldi's `data` make up a corpus. Recipes leave subsets and perturbed copies there too."""

import os
import re
from contextlib import suppress
from pathlib import Path

from farfield.corpus.own.inventory import Inventory, Reason
from farfield.corpus.own.listing import Listing
from farfield.corpus.own.parts import first_part, part_in
from farfield.corpus.tables import Problems, read_table
from farfield.errors import InputError

AUDIO_LISTS = ("wav.scp", "array.scp")


def find(inventory: Inventory) -> list[str]:
    return [name for name in inventory.ending_in(*AUDIO_LISTS) if Path(name).name.lower() in AUDIO_LISTS]


def files_in(folder: Path) -> dict[str, Path]:
    """A folder's files, by their names in lower case."""
    return {name.lower(): folder / name for name in sorted(path.name for path in folder.iterdir())}


def _rows(folder: Path, name: str) -> dict[str, str]:
    """A file's rows by key, without the mark of a changed speed. Faults are listed if the folder is then read."""
    with suppress(InputError):
        table = read_table(files_in(folder).get(name, folder / name), "key words", Problems())
        return {re.sub(r"^sp\d\.\d+-", "", key): "".join(line.values or ()) for key, line in table.items()}
    return {}


def _audio(folder: Path) -> dict[str, str]:
    """Each recording's audio. Equal lines of two folders may each mean a file in their own."""
    rows = _rows(folder, "wav.scp").items()
    return {key: str(folder / line) if os.path.isfile(folder / line) else line for key, line in rows}  # noqa: PTH113


def _derived(folder: Path, original: Path, part: str) -> Reason | None:
    """Why a folder made from another, as `train_sp` is, goes unused. `test_noisy` may be made so, but is a part."""
    if folder.parent != original.parent or not re.match(rf"{re.escape(original.name)}[._-]", folder.name):
        return None
    own, known = _rows(folder, "text").keys(), _rows(original, "text").keys()
    own_audio, known_audio = _audio(folder), _audio(original)
    if own and own <= known and own_audio.items() <= known_audio.items():
        return Reason(f"its utterances are all in {original.name}/", loses_data=False)
    shared = own & known or (part_in(part) == "train" and own_audio.keys() & known_audio.keys())
    return (
        Reason(f"made from {original.name}/, which is used") if shared and part_in(part) in ("train", "dev") else None
    )


def data_folders(listing: Listing) -> dict[Path, str | None]:
    """The nearest ones, and their parts."""
    inventory, lists = listing.inventory, find(listing.inventory)
    depth = min((name.count("/") for name in lists), default=0)
    chosen: dict[Path, str | None] = {}
    for inside in sorted({Path(name).parent for name in lists}):
        folder, part = inventory.folder / inside, first_part(reversed(inside.parts))
        if len(inside.parts) > depth:
            if any(re.fullmatch(r"local|split\d+(utt)?", name) for name in inside.parts):
                inventory.explain(folder, Reason("a working copy of Kaldi's", loses_data=False))
        elif part and (reason := next(filter(None, (_derived(folder, other, part) for other in chosen)), None)):
            inventory.explain(folder, reason)
        elif part and (twin := next((other for other in chosen if chosen[other] == part), None)):
            listing.problems.append(f"{folder}: is the part '{part}', and so is {twin}; give the folder of one corpus")
        else:
            chosen[folder] = part
    named = {folder: part for folder, part in chosen.items() if part}
    for folder in sorted(chosen.keys() - named.keys()) if named else ():
        if _rows(folder, "text").keys() <= {key for other in named for key in _rows(other, "text")}:
            copied = set(_audio(folder).values()) <= {line for other in named for line in _audio(other).values()}
            inventory.explain(folder, Reason("names no part, and the parts have its utterances", loses_data=not copied))
        else:
            listing.problems.append(
                f"{folder}: holds utterances, but its name does not say which part they are; put train, dev or test "
                f"into it, as in test_{folder.name}, or move it out of {folder.parent}"
            )
    return {**named} or chosen

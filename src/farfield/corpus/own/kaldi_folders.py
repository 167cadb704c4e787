"""Which of the folders under Kaldi's `data` make up a corpus. Recipes leave subsets and perturbed copies there too."""

import re
from pathlib import Path

from farfield.corpus.own.inventory import Inventory, Reason
from farfield.corpus.own.listing import Listing
from farfield.corpus.own.parts import first_part
from farfield.corpus.tables import Problems, read_table

AUDIO_LISTS = ("wav.scp", "array.scp")


def find(inventory: Inventory) -> list[str]:
    return [name for name in inventory.ending_in(*AUDIO_LISTS) if Path(name).name.lower() in AUDIO_LISTS]


def files_in(folder: Path) -> dict[str, Path]:
    """By their names in lower case."""
    return {name.lower(): folder / name for name in sorted(path.name for path in folder.iterdir())}


def _keys(folder: Path, *names: str) -> set[str]:
    """The first fields, without the mark of a changed speed. Faults are listed if the folder is then read."""
    files, problems, keys = files_in(folder), Problems(), set[str]()
    for name in files.keys() & names:
        with problems.noting():
            keys.update(re.sub(r"^sp\d\.\d+-", "", key) for key in read_table(files[name], "key words", problems))
    return keys


def _derived(folder: Path, original: Path, part: str) -> Reason | None:
    """`train_10k` and `train_sp` are made from `train`, but `test_noisy` may be a part of its own."""
    if folder.parent != original.parent or not re.match(rf"{re.escape(original.name)}[._-]", folder.name):
        return None
    own, known = _keys(folder, "text"), _keys(original, "text")
    if own & known or ("train" in part and _keys(folder, "wav.scp") & _keys(original, "wav.scp")):
        return Reason(f"made from {original.name}/, which is used", loses_data=not own <= known)
    return None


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
        if _keys(folder, "text") <= set().union(*(_keys(other, "text") for other in named)):
            inventory.explain(folder, Reason("its utterances are all in the parts", loses_data=False))
        else:
            listing.problems.append(
                f"{folder}: holds utterances, but its name does not say which part they are; put train, dev or test "
                f"into it, as in test_{folder.name}, or move it out of {folder.parent}"
            )
    return {**named} or chosen

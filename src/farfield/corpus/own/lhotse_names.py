"""Which Lhotse manifests make up a corpus, by the names that recipes give: `ami-mdm_supervisions_train.jsonl.gz`."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from farfield.corpus.own.inventory import Inventory, Reason, level
from farfield.corpus.own.parts import first_part, part_in

_NAME = re.compile(r"(?:(.*?)[._-])??(recordings|supervisions|cuts)(?:[._-](.*?))??\.(?:jsonl?|ya?ml)(?:\.gz)?")
# Microphones by the words for them. Of the distant ones, the first that a corpus has is its array.
_ARRAY, _REFERENCE, _SINGLE, _MIXED, CLOSE = range(5)
_MICROPHONES = {
    **dict.fromkeys(("mix", "bf", "gss"), _MIXED),
    "ref": _REFERENCE,
    "sdm": _SINGLE,
    **dict.fromkeys(("ihm", "near"), CLOSE),
    **dict.fromkeys(("mdm", "mdm8", "far"), _ARRAY),
}


class Manifest(NamedTuple):
    path: Path
    content: str
    microphones: int
    part: str | None
    subject: tuple[str, ...]  # the rest of its folder's and its own name: the corpus and the part


def find(inventory: Inventory) -> list[str]:
    """The manifests that may hold transcripts."""
    return [name for name, manifest in _manifests(inventory).items() if manifest.content != "recordings"]


def _manifests(inventory: Inventory) -> dict[str, Manifest]:
    found = {}
    for name in inventory.ending_in(".jsonl", ".json", ".yaml", ".yml", ".gz"):
        if named := _NAME.fullmatch((inside := Path(name)).name.lower()):
            before, content, after = named.groups("")
            words = re.findall(r"[^._-]+", f"{before}_{after}")
            microphones = next((kind for word, kind in _MICROPHONES.items() if word in words), _ARRAY)
            part = first_part([after, *re.split("[._-]", before), *reversed(inside.parent.parts)])
            subject = (*filter(part_in, inside.parent.parts), *(word for word in words if word not in _MICROPHONES))
            found[name] = Manifest(inventory.folder / name, content, microphones, part, subject)
    return found


def _covers(supervisions: Manifest, cuts: Manifest) -> bool:
    """Whether the cuts may have been made from these supervisions."""
    parts = {part_in(one.part or "") for one in (supervisions, cuts)}
    return (len(parts) == 1 or None in parts) and (supervisions.microphones == CLOSE) == (cuts.microphones == CLOSE)


def choose(inventory: Inventory) -> list[Manifest]:
    """The nearest manifests, with the best distant microphones of each part. The others are explained."""
    depth = min(map(level, find(inventory)))
    near = [manifest for name, manifest in _manifests(inventory).items() if level(name) <= depth]
    reasons = {one: Reason("MUSAN's noise and music", loses_data=False) for one in near if "musan" in one.subject}
    supervisions = [one for one in near if one.content == "supervisions" and one not in reasons]
    for one in near:
        if one.content == "cuts" and one not in reasons and (covering := [s for s in supervisions if _covers(s, one)]):
            differs = all(other.subject != one.subject for other in covering)
            reasons[one] = Reason("cuts, where there are supervisions", loses_data=differs)
    kinds = defaultdict(set)
    for one in near:
        if one.content != "recordings" and one not in reasons:
            kinds[one.subject].add(one.microphones)
    for one in near:
        if min(kinds[one.subject], default=CLOSE) < one.microphones != CLOSE:
            reasons[one] = Reason("other manifests give more microphones", loses_data=False)
    for one, reason in reasons.items():
        inventory.explain(one.path, reason)
    return [one for one in near if one not in reasons]

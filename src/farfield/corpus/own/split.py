"""Holding dev and test parts out of a corpus that lacks them."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

from farfield.corpus.manifests import PARTS, Segment

Split = Literal["auto", "meeting", "speaker", "segment", "test", "dev"]
SHARE = 0.1  # of the speech time, for each part that is held out
_MOST = 0.35  # a group that would take a part past this stays in training


def _strangers(segments: Sequence[Segment]) -> dict[str, str]:
    """For each meeting, the first of those that it is linked to through shared speakers."""
    leader: dict[str, str] = {}

    def root(meeting: str) -> str:
        while leader.setdefault(meeting, meeting) != meeting:
            leader[meeting] = leader[leader[meeting]]
            meeting = leader[meeting]
        return meeting

    met_in: dict[str, str] = {}
    for segment in segments:
        first, second = sorted((root(segment.meeting), root(met_in.setdefault(segment.speaker, segment.meeting))))
        leader[second] = first
    return {meeting: root(meeting) for meeting in list(leader)}


def _groupings(segments: Sequence[Segment], split: Split) -> Mapping[str, list[str]]:
    """Ways of giving each segment a group, the one whose test differs most from training first."""
    meetings, strangers = [one.meeting for one in segments], _strangers(segments)
    ways = {
        "meeting and speaker": [strangers[meeting] for meeting in meetings],
        "meeting": meetings,
        "speaker": [one.speaker for one in segments],
        "segment": [one.id for one in segments],
    }
    return {name: groups for name, groups in ways.items() if split == "auto" or split in name.split()}


def _hold_out(seconds: dict[str, float], missing: Sequence[str]) -> dict[str, str] | None:
    """The part of each group that is held out. The order follows from names, so a corrected word changes nothing."""
    total, chosen = sum(seconds.values()), dict[str, str]()
    order = sorted(seconds, key=lambda name: hashlib.blake2b(name.encode(), digest_size=8).digest())
    for part in missing:
        size = 0.0
        for name in order:
            if name not in chosen and size < SHARE * total and size + seconds[name] <= _MOST * total:
                chosen[name], size = part, size + seconds[name]
        if size < SHARE * total / 2:
            return None
    return chosen


def partition(
    segments: Sequence[Segment], given: Mapping[str, str], split: Split
) -> tuple[dict[str, list[str]], list[str]]:
    """The ids in each part, and notes on how they came there. `given` has the parts that the corpus states."""
    rest = "test" if split in ("test", "dev") else "train"  # where speech goes that is not held out
    apart = {"test": (), "dev": ("dev",)}.get(split, ("test", "dev"))
    split = "auto" if rest == "test" else split
    parts = {one.id: given[one.id] if given.get(one.id) in apart else rest for one in segments}
    pool = [one for one in segments if parts[one.id] == rest]
    missing, notes = [part for part in apart if part not in parts.values()], []
    if pool and missing:
        notes = [f"too little speech to hold out {' and '.join(missing)} by {'segment' if split == 'auto' else split}"]
        for name, groups in _groupings(pool, split).items():
            seconds = dict.fromkeys(sorted(groups), 0.0)
            for segment, group in zip(pool, groups, strict=True):
                seconds[group] += segment.seconds
            if chosen := _hold_out(seconds, missing):
                parts |= {one.id: chosen.get(group, rest) for one, group in zip(pool, groups, strict=True)}
                notes = [f"the corpus has no {' or '.join(missing)} part; held out by {name}"]
                break
    if rest == "test" and "train" in given.values():
        notes.append("the corpus's training part is tested too, which is fair only to models that have not heard it")
    return {part: [name for name, own in parts.items() if own == part] for part in PARTS}, notes

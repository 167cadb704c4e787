"""Grouping short recordings, so that jobs and files follow a corpus's hours and not its number of recordings."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import xxhash

from farfield.corpus.manifests import Recording

SHORT_SECONDS = 120
FEW_RECORDINGS = 32  # so many short ones still get a folder each
SHARD_SECONDS = 900  # at most
_LEAST_SECONDS = 1  # that a recording counts for, since opening it costs as much


def is_shard(name: str) -> bool:
    return bool(re.fullmatch(r"shard-[0-9a-f]{16}", name))


def _cut(begin: int, end: int, hashes: np.ndarray, elapsed: np.ndarray) -> Iterator[tuple[int, int]]:
    if elapsed[end] - elapsed[begin] <= SHARD_SECONDS:
        yield begin, end
    else:
        middle = begin + 1 + int(hashes[begin + 1 : end].argmin())
        yield from _cut(begin, middle, hashes, elapsed)
        yield from _cut(middle, end, hashes, elapsed)


def group_recordings(recordings: Iterable[Recording]) -> dict[str, list[str]]:
    """The ids in each folder, by its name: a recording alone under its own id, or a shard.

    Short recordings are sorted by id and cut before the id of least hash, again and again until the pieces are small.
    The cuts belong to the ids, so adding, removing or editing a recording changes only the shards next to it.
    """
    seconds = {one.id: one.num_samples / one.sample_rate for one in recordings}
    short = sorted(name for name, length in seconds.items() if length < SHORT_SECONDS)
    if len(short) <= FEW_RECORDINGS:
        return {name: [name] for name in seconds}
    hashes = np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in short], np.uint64)
    elapsed = np.cumsum([0, *(max(seconds[name], _LEAST_SECONDS) for name in short)])
    shards = {f"shard-{hashes[begin]:016x}": short[begin:end] for begin, end in _cut(0, len(short), hashes, elapsed)}
    return {name: [name] for name, length in seconds.items() if length >= SHORT_SECONDS} | shards

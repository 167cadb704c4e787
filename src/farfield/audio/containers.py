"""How much audio a WAV, AIFF or Ogg file really holds.

A recorder that dies leaves a size of zero or an old one in the header, and past 4 GB the size wraps around or sticks.
Decoders either believe it or read to the file's end, where tags and cue points would be taken for sound.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

ByteOrder = Literal["little", "big"]

_ORDERS: dict[bytes, ByteOrder] = {b"RIFF": "little", b"RF64": "little", b"RIFX": "big", b"FORM": "big"}
_TAGS = (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"iXML", b"axml", b"bext", b"smpl", b"_PMX", b"JUNK", b"MARK", b"ANNO")
_MAX_CHUNKS = 1000
_MAX_OGG_PAGE = 2**16
_TAIL_BYTES = 2**20  # searched for tags where the header does not say where the audio ends


@dataclass(frozen=True, slots=True)
class Extent:
    """The samples' place in a file, in bytes."""

    start: int
    held: int
    promised: int


def _only_tags_from(file: BinaryIO, at: int, end: int, order: ByteOrder) -> bool:
    """Whether the file goes on with chunks or an ID3 tag, and nothing else."""
    for count in range(_MAX_CHUNKS):
        file.seek(at)
        head = file.read(9)
        if head[:1] == b"\0" and head[1:2].isalnum():  # an odd chunk's padding, which not every writer adds
            at, head = at + 1, head[1:]
        name, size = head[:4], int.from_bytes(head[4:8], order)
        if end - at < 8 or name in (b"ID3\2", b"ID3\3", b"ID3\4") or (name[:3] == b"TAG" and end - at == 128):
            return True
        if not (name.isascii() and name.decode().isprintable()):
            return count > 0 and end - at < _TAIL_BYTES and not (head + file.read()).strip(b"\0")
        at += 8 + size
        if at > end:
            return name in _TAGS
    return False


def _end_of_audio(file: BinaryIO, start: int, promised: int, end: int, order: ByteOrder) -> int:
    if start + promised > end:
        return end
    for stop in range(start + promised, end + 1, 2**32):
        if _only_tags_from(file, stop, end, order):
            return stop
    tail_start = file.seek(max(start + promised, end - _TAIL_BYTES))
    tail = file.read()
    places = sorted(tail_start + at for name in _TAGS if (at := tail.rfind(name)) >= 0)
    # Among so many samples a tag's name can occur by chance, but not with a size that fits.
    fitting = (at for at in places if at + int.from_bytes(tail[at - tail_start + 4 :][:4], order) < end)
    return next((at for at in fitting if _only_tags_from(file, at, end, order)), end)


def audio_extent(path: Path) -> Extent | None:
    """Where a file's audio lies; None for a file of another kind."""
    with path.open("rb") as file:
        if (order := _ORDERS.get(file.read(12)[:4])) is None:
            return None
        long_size = None
        for _ in range(_MAX_CHUNKS):
            name, size, at = file.read(4), int.from_bytes(file.read(4), order), file.tell()
            if name == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], order)
            elif name in (b"data", b"SSND"):
                start = at if name == b"data" else at + 8 + int.from_bytes(file.read(4), order)
                promised = max((size if long_size is None else long_size) - (start - at), 0)
                stop = _end_of_audio(file, start, promised, os.fstat(file.fileno()).st_size, order)
                return Extent(start, max(stop - start, 0), promised)
            elif not name:
                break
            file.seek(at + size + size % 2)
    return None


def is_chained_ogg(path: Path) -> bool:
    """Whether the last page belongs to another stream than the first, as when recordings were joined."""
    with path.open("rb") as file:
        serial = file.read(18)[14:]
        file.seek(max(os.fstat(file.fileno()).st_size - _MAX_OGG_PAGE, 0))
        return file.read().rpartition(b"OggS\0")[2][9:13] != serial

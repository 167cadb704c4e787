"""The cache of converted weights: a file of arrays that is mapped into memory, and an index in JSON."""

import logging
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from farfield.errors import InputError
from farfield.files import atomic_file, read_record, write_record

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1  # raise it when the arrays' layout, or the way of making them, changes
_ALIGNMENT = 64  # bytes


class Converted(NamedTuple):
    arrays: dict[str, np.ndarray]
    notes: dict[str, Any]  # anything that JSON holds


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "farfield")  # noqa: PTH111 (never raises)
    return Path(os.environ.get("FARFIELD_CACHE") or usual) / "models"


def _fingerprint(files: Sequence[Path]) -> list[list[Any]]:
    """The time of the last change of status is in it, since a copy can keep the other."""
    found = ((path.name, path.stat()) for path in files)
    return [[name, status.st_size, status.st_mtime_ns, status.st_ctime_ns] for name, status in found]


def _read(index: Path, fingerprint: list[list[Any]]) -> Converted | None:
    """None unless the entry is whole and was made from the checkpoint as it is now."""
    with suppress(InputError, OSError, ValueError, KeyError, EOFError):
        record = read_record(index, FORMAT_VERSION)
        data = np.asarray(np.load(index.with_suffix(".npy"), mmap_mode="c"))
        if record["files"] == fingerprint and record["hash"] == xxhash.xxh3_64_hexdigest(data):
            arrays = {
                name: np.frombuffer(data, kind, math.prod(shape), offset).reshape(shape)
                for name, (offset, kind, shape) in record["arrays"].items()
            }
            return Converted(arrays, record["notes"])
    return None


def _write(index: Path, source: Path, fingerprint: list[list[Any]], converted: Converted) -> None:
    places, size, digest = {}, 0, xxhash.xxh3_64()
    for name, array in converted.arrays.items():
        places[name] = size, array.dtype.str, array.shape
        size += array.nbytes + -array.nbytes % _ALIGNMENT
    with atomic_file(index.with_suffix(".npy")) as temporary, temporary.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (size,)})
        for array in converted.arrays.values():
            file.write(padded := array.tobytes() + bytes(-array.nbytes % _ALIGNMENT))
            digest.update(padded)
    record = {"source": str(source), "files": fingerprint, "hash": digest.hexdigest(), "arrays": places}
    write_record(index, FORMAT_VERSION, record | {"notes": converted.notes})


def _remove_unused(folder: Path) -> None:
    """What a killed writer left, and the entries of older formats and of checkpoints that are gone."""
    for left in folder.glob(".tmp-*"):
        left.unlink()
    for index in folder.glob("*.json"):
        with suppress(InputError, KeyError):
            source = read_record(index, FORMAT_VERSION, oldest=1)["source"]
            if not (index.name.endswith(f"-{FORMAT_VERSION}.json") and Path(source).exists()):
                index.with_suffix(".npy").unlink(missing_ok=True)
                index.unlink()


def converted_once(source: Path, files: Sequence[Path], convert: Callable[[], Converted]) -> Converted:
    """What `convert` makes of the `files` of the model at `source`. Of parallel jobs, only one converts."""
    source, folder = source.resolve(), cache_folder()
    index = folder / f"{xxhash.xxh3_64_hexdigest(os.fsencode(source))}-{FORMAT_VERSION}.json"
    if found := _read(index, fingerprint := _fingerprint(files)):
        return found
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (found := _read(index, fingerprint)):
                _remove_unused(folder)
                _write(index, source, fingerprint, found := convert())
    except (OSError, InputError) as error:
        found = found or convert()  # a fault of the checkpoint is raised again here
        logger.warning("The converted model is not kept (%s); FARFIELD_CACHE can name another folder", error)
    return _read(index, fingerprint) or found

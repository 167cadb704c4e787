"""What a command may replace: what it made itself, more with `--force`, and never its own input."""

import functools
import inspect
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from farfield.cli.options import ForceOption
from farfield.errors import InputError

FORMAT_VERSION = 1
_OUTPUT_PARAMETERS = ("out", "out_dir")
_ADVICE = "name another output, or give --force to replace it"


def _stamp_of(file: Path) -> Path:
    """A long name is cut to leave room for the ending, and a checksum keeps it apart from those that end alike."""
    name = file.name if len(file.name) <= 60 else f"{zlib.crc32(os.fsencode(file.name)):08x}-{file.name[-50:]}"
    return file.with_name(f".{name}.stamp.json")


def _digest(file: Path) -> str:
    import hashlib

    import xxhash

    with file.open("rb") as content:
        return hashlib.file_digest(content, xxhash.xxh3_128).hexdigest()


def _check_file(file: Path) -> None:
    from farfield.files import read_record

    try:
        made = read_record(_stamp_of(file), FORMAT_VERSION)
    except InputError:
        raise InputError(f"{file}: exists, and farfield has no record of making it; {_ADVICE}") from None
    if made.get("hash") != _digest(file):
        raise InputError(f"{file}: has been changed since farfield made it; {_ADVICE}")


def _check_folder(folder: Path, command: str) -> None:
    """A folder without a stamp is refused by `atomic_dir`, even with `--force`."""
    from farfield.jobs.outputs import STAMP, read_stamp

    if (folder / STAMP).exists() and (maker := read_stamp(folder).get("command")) != command:
        raise InputError(f"{folder}: holds what {maker or 'the recipe or another command'} made; {_ADVICE}")


def _paths_in(values: Iterable[Any]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _paths_in(value)
        elif isinstance(value, Path) or (isinstance(value, str) and ("/" in value or "." in value)):
            yield Path(value)


@contextmanager
def writing(
    outputs: Sequence[Path], inputs: Iterable[Any], command: str, force: bool, origin: str | None = None
) -> Iterator[None]:
    """Refuse the outputs before the work, and note afterwards that they are ours.

    A file is ours while it has the hash that is noted beside it, and a folder if the same `command` stamped it.
    `origin` is noted with the hash, for `origin_of`.
    """
    from farfield.files import protect, write_record
    from farfield.jobs.outputs import STAMP, made_by

    paths = list(_paths_in(inputs))
    for out in filter(Path.exists, outputs):
        if not (out.is_file() or out.is_dir()):
            raise InputError(f"{out}: is a device or a pipe; name a file")
        if out.is_file() or (out / STAMP).exists():
            protect(paths, out)
        if not force and out.is_dir():
            _check_folder(out, command)
        elif not force and out.stat().st_size:
            _check_file(out)
    made_by["command"] = command
    before = [_identity(out) for out in outputs]
    try:
        yield
    finally:  # one output may be whole though the next has failed
        made_by.clear()
        for out, identity in zip(outputs, before, strict=True):
            if out.is_file() and _identity(out) != identity:
                write_record(_stamp_of(out), FORMAT_VERSION, {"hash": _digest(out), "origin": origin})


def fingerprint(inputs: Sequence[Any]) -> str:
    """A short text that changes with any of the values, and with the size or time of a file that one names."""
    import xxhash

    named = [file for path in _paths_in(inputs) for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    states = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, filter(Path.is_file, named))]
    values = [value.name if isinstance(value, Path) else value for value in inputs]
    return xxhash.xxh3_128_hexdigest(ascii([values, states]).encode())


def origin_of(file: Path) -> str | None:
    """What `writing` was told when it made a file, which the user may have corrected since."""
    from farfield.files import read_record

    with suppress(InputError):
        return read_record(_stamp_of(file), FORMAT_VERSION).get("origin") if file.is_file() else None
    return None


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := path.stat()).st_ino, status.st_mtime_ns
    return None


def guard_output(main: Callable[..., None]) -> Callable[..., None]:
    """A script that has `out` or `out_dir` gains `--force`. Its other arguments are its inputs."""
    signature = inspect.signature(main)
    name = next((name for name in _OUTPUT_PARAMETERS if name in signature.parameters), None)
    if name is None or "force" in signature.parameters:
        return main

    @functools.wraps(main)
    def guarded(force: bool, **arguments: Any) -> None:
        inputs = [value for key, value in arguments.items() if key != name]
        with writing(list(_paths_in([arguments[name]])), inputs, Path(inspect.getfile(main)).name, force):
            main(**arguments)

    force = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=ForceOption)
    guarded.__signature__ = signature.replace(parameters=[*signature.parameters.values(), force])  # type: ignore[attr-defined]
    guarded.__annotations__ = {**main.__annotations__, "force": ForceOption}
    return guarded

"""Reading users' text files, and writing ours whole and with a version."""

import codecs
import errno
import gzip
import io
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from farfield.errors import InputError

MAX_RECODED_BYTES = 64 << 20  # a larger file is streamed, and must be UTF-8
# Any bytes pass for Windows-1252, but text in it has no long run of accents and no piece of UTF-8.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{6}|\xc3[\xa1-\xbf]|\xe2\x80")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A plain or `.gz` file in UTF-8, UTF-16 or Windows-1252, with line ends made `\\n`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if len(content := file.read(MAX_RECODED_BYTES)) == MAX_RECODED_BYTES:
                file.seek(0)
                yield io.TextIOWrapper(file, "utf-8-sig")
                return
        if content.isascii() and b"\0" not in content:  # as the recipe's own files are; the library is slow to import
            yield io.TextIOWrapper(io.BytesIO(content), "ascii")
            return
        from bs4 import UnicodeDammit

        # The library takes an empty file for a damaged one.
        decoded = UnicodeDammit(
            content.removeprefix(codecs.BOM_UTF8) or b"\n", user_encodings=["utf-8", "windows-1252"]
        )
        text, unicode = decoded.unicode_markup or "", (decoded.original_encoding or "utf-8").startswith("utf-")
        if "\0" in text or decoded.contains_replacement_characters or (not unicode and _NOT_WESTERN.search(content)):
            raise UnicodeError
        yield io.TextIOWrapper(io.BytesIO(text.replace("\ufeff", "").encode()), "utf-8")  # joined files have a BOM each
    except UnicodeError:
        raise InputError(
            f"{path}: not UTF-8 text, nor UTF-16 or Windows-1252, or it holds NUL bytes; save it as UTF-8, "
            "and end its name in .gz if it is gzipped"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def read_fields(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and whitespace-separated fields of every line that is not blank."""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if fields := line.split():
            yield number, fields


@contextmanager
def naming_full_disk(folder: Path) -> Iterator[None]:
    """Libraries report a full disk as a system error, a failed assertion or a short write, and without the place."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        said = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        failed_audio_write = getattr(error, "error_string", None) == "System error."  # all that libsndfile tells
        if said or failed_audio_write or shutil.disk_usage(folder).free < 2**16:
            raise InputError(f"{folder}: the disk or its quota is full; free some space and run again") from error
        raise


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name with the same ending, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".tmp-{os.getpid()}-{path.name}")
    try:
        with naming_full_disk(path.parent):
            yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_record(path: Path, version: int, content: Mapping[str, Any]) -> None:
    """Store a JSON object under a format version."""
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps({"version": version, **content}, ensure_ascii=False) + "\n", encoding="utf-8")


def read_record(path: Path, version: int, oldest: int | None = None) -> dict[str, Any]:
    """Load what `write_record` stored, refusing any format but those from `oldest` to `version`."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: damaged JSON ({error})") from None
    found = content.pop("version", None) if isinstance(content, dict) else None
    if found not in range(oldest or version, version + 1):
        raise InputError(f"{path}: format version {found}, but this farfield reads version {version}")
    return content


def protect(inputs: Iterable[Path | None], out: Path) -> None:
    """Refuse an output that is one of the inputs, or a folder that holds one."""
    for path in filter(None, inputs) if out.exists() else ():
        if (path.exists() and out.samefile(path)) or out.resolve() in path.resolve().parents:
            raise InputError(f"{out}: writing here would destroy the input {path}; name another output")

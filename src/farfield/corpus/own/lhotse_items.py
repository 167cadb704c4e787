"""A manifest's entries as Lhotse's own objects, each with its file and line. Importing Lhotse imports torch."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from farfield.corpus.own.lhotse_names import Manifest
from farfield.corpus.tables import Problems, stream_lines
from farfield.errors import InputError
from farfield.files import read_text


@contextmanager
def noting_faults(problems: Problems, where: str, what: str) -> Iterator[None]:
    """Note an entry's faults. Lhotse checks little, so a faulty entry may fail in any of these ways."""
    try:
        yield
    except InputError as error:
        problems.extend(str(error).split("\n"))
    except KeyError as key:
        problems.append(f"{where}: not one of Lhotse's {what}; it lacks {key}")
    except (AssertionError, AttributeError, IndexError, TypeError, ValueError, RecursionError) as error:
        problems.append(f"{where}: not one of Lhotse's {what} ({error})")


def _parsed(text: str, path: Path, line: int = 0) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}:{line or getattr(error, 'lineno', 1)}: not JSON ({error})") from None


def _entries(path: Path, problems: Problems) -> Iterator[tuple[str, Any]]:
    if ".jsonl" in path.name.lower():
        for number, line in stream_lines(path):
            with problems.noting():
                yield f"{path}:{number}", _parsed(line, path, number)
        return
    try:
        text = read_text(path)
        entries = _parsed(text, path) if ".json" in path.name.lower() else yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not YAML ({' '.join(str(error).split())})") from None
    if not isinstance(entries, list):
        raise InputError(f"{path}: expected a list of entries")
    yield from ((f"{path}, entry {number}", entry) for number, entry in enumerate(entries, start=1))


def read_items(manifest: Manifest, problems: Problems) -> Iterator[tuple[str, Any]]:
    from lhotse import Recording, SupervisionSegment
    from lhotse.cut.set import deserialize_cut

    kind, make = {
        "recordings": (Recording, Recording.from_dict),
        "supervisions": (SupervisionSegment, SupervisionSegment.from_dict),
        "cuts": (None, deserialize_cut),
    }[manifest.content]
    known = kind and {field.name for field in fields(kind)}  # other tools add keys, on which Lhotse would fail
    with problems.noting():
        for where, entry in _entries(manifest.path, problems):
            item = None
            with noting_faults(problems, where, manifest.content), warnings.catch_warnings(action="ignore"):
                item = make(
                    {key: value for key, value in entry.items() if value is not None and key in (known or entry)}
                )
            if item is not None:
                yield where, item

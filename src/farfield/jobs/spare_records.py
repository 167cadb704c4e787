"""Records that no job can make again, and that are therefore stored twice."""

import logging
from pathlib import Path
from typing import Any

from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.jobs.contents import sync

logger = logging.getLogger(__name__)


def _spare(path: Path) -> Path:
    return path.with_name(f".spare-{path.name}")


def write_with_spare(path: Path, version: int, content: dict[str, Any]) -> None:
    for copy in (_spare(path), path):  # one is on the disk before the other is touched
        write_record(copy, version, content)
        sync(copy)
        sync(copy.parent)


def read_with_spare(path: Path, version: int) -> dict[str, Any]:
    """A record; empty if never written. The spare stands in for a lost one, but not for one that was edited wrongly."""
    try:
        return read_record(path, version)
    except InputError:
        text = path.read_bytes() if path.exists() else b""
        is_lost = b"\0" in text or not text.strip() or (_spare(path).exists() and text in _spare(path).read_bytes())
        if not is_lost:
            raise
    if not _spare(path).exists():
        if path.exists():
            raise InputError(f"{path}: damaged, and it has no spare; delete it, and give the run's options again")
        return {}
    logger.warning(
        "%s is missing or damaged, so %s stands in for it; to start anew, delete both", path, _spare(path).name
    )
    return read_record(_spare(path), version)

"""Output folders that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farfield.errors import InputError

STAMP = ".stamp.json"


def remove_output(path: Path) -> None:
    """Delete an output folder. The rename comes first, so a kill cannot leave half of it under its own name."""
    discarded = path.with_name(f".old-{path.name}")
    shutil.rmtree(discarded, ignore_errors=True)
    if path.exists():
        path.rename(discarded)
        shutil.rmtree(discarded)


@contextmanager
def atomic_dir(path: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` if the block succeeds.

    Only a folder that was made this way is ever replaced, so a mistyped output name cannot cost the user's files.
    """
    path = path.resolve()
    if path.exists() and not (path / STAMP).exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: exists and was not made by farfield; name a new or empty folder")
    temporary = path.with_name(f".tmp-{path.name}")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        (temporary / STAMP).touch()
        remove_output(path)
        temporary.rename(path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)

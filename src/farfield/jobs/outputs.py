"""Output folders that appear whole or not at all, each with a stamp that lists its files and their hashes.

While NAME is being made, `.tmp-NAME` holds its files, `.resume-NAME` its checkpoints, and `.lock-NAME` keeps other
processes from making it too.
"""

import fcntl
import logging
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from farfield.errors import InputError
from farfield.files import naming_full_disk, read_record, write_record
from farfield.jobs.contents import Content, changed_files, content_of, is_content_table, sync

logger = logging.getLogger(__name__)

STAMP = ".stamp.json"
RUNTIME = "runtime"  # the one output that may lie inside another: a later job adds it, and it goes with that one
FORMAT_VERSION = 1
_LOCK_PATIENCE = 5.0  # seconds for a process that was just killed to let go
made_by: dict[str, Any] = {}  # what the running command says of itself in every stamp


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f".{kind}-{path.name}")


def read_stamp(folder: Path) -> dict[str, Any]:
    """A folder's stamp; empty where there is none that this release understands."""
    try:
        stamp = read_record(folder / STAMP, FORMAT_VERSION)
    except InputError:
        return {}
    return stamp if isinstance(stamp.get("files"), list) and is_content_table(stamp.get("contents", {})) else {}


def _files_in(folder: Path) -> list[str]:
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir() or path.is_symlink())
    return sorted(name for name in names if name != STAMP)


def _discard(folder: Path, output: Path) -> None:
    """The folder is renamed first, so a kill cannot leave half of it under its own name."""
    discarded = _beside(output, "old")
    shutil.rmtree(discarded, ignore_errors=True)
    if folder.exists():
        folder.rename(discarded)
        shutil.rmtree(discarded, ignore_errors=True)


def remove_output(path: Path, contents: Mapping[str, Content] | None = None) -> None:
    """Delete an output folder, but keep beside it any file that someone else added or may have edited.

    `contents` is what the folder was made with, where more than its stamp is known.
    """
    if (path / RUNTIME / STAMP).exists():
        remove_output(path / RUNTIME)
    stamp, files = read_stamp(path), _files_in(path)
    contents = stamp.get("contents", contents or {})
    made = {*contents, *stamp.get("files", ())}
    # Under another ending, so that nothing that searches for audio or annotations finds a damaged twin.
    edited = changed_files(path, contents) if made else files
    spared = {name: name for name in files if name not in made}
    spared |= {name: f"{name}.changed" for name in edited if (path / name).lstat().st_size}
    if spared:
        kept = Path(tempfile.mkdtemp(prefix=f"{path.name}.kept-", dir=path.parent))
        for name, kept_name in spared.items():
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).rename(kept / kept_name)
        logger.warning("%s is made anew; the files that were added or changed in it are now in %s", path, kept)
    _discard(path, path)


@contextmanager
def locked(lock: Path, busy: str, patience: float = _LOCK_PATIENCE) -> Iterator[None]:
    """Hold a lock that the system frees when its holder dies, or raise `busy`. Only a kill leaves its file behind."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + patience
    while True:
        with lock.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held = os.path.samestat(os.fstat(file.fileno()), lock.stat())  # the last holder may have removed it
            except BlockingIOError, FileNotFoundError:
                held = False
            if held:
                try:
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                return
        if time.monotonic() >= deadline:
            raise InputError(busy)
        time.sleep(0.05)


def resume_dir(out_dir: Path) -> Path:
    """A folder for checkpoints, given the temporary folder that a job or script writes into, or a folder in that.

    It survives a kill or a failure, is emptied when the job's inputs or settings change, and is removed on success.
    """
    out_dir = out_dir.resolve()
    temporary = next((one for one in (out_dir, *out_dir.parents) if one.name.startswith(".tmp-")), out_dir)
    output = temporary.with_name(temporary.name.removeprefix(".tmp-"))
    folder = _beside(output, "resume") / "checkpoints" / out_dir.relative_to(temporary)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def forget_progress(path: Path) -> None:
    """Make the next attempt at an output start afresh."""
    _discard(_beside(path, "resume"), path)


def _arguments() -> list[Path]:
    """The words of the command line, any of which may name an input."""
    return [Path(word.rpartition("=")[2] if word.startswith("--") else word) for word in sys.argv[1:]]


def _command_key() -> str:
    """What a script's output depends on, as far as can be known without a plan: its arguments, and their times."""
    times = []
    for path in _arguments():
        with suppress(OSError):
            times.append((path / STAMP if path.is_dir() else path).stat().st_mtime_ns)
    return repr((Path.cwd(), sys.argv, times))


def refuse_damaged(folder: Path) -> None:
    """Refuse a damaged folder, for a reader that cannot make it again as the scheduler can."""
    if changed := changed_files(folder, read_stamp(folder).get("contents", {})):
        raise InputError(
            f"{folder / changed[0]}: has changed since it was made, so it may be damaged. Make the folder again, "
            f"or delete its {STAMP} to use it as it is"
        )


def _is_progress_of(path: Path, key: str) -> bool:
    owner = _beside(path, "resume") / "key"
    return owner.exists() and owner.read_bytes() == key.encode()


def _claim_progress(path: Path, key: str) -> None:
    if not _is_progress_of(path, key):
        forget_progress(path)
        _beside(path, "resume").mkdir()
        (_beside(path, "resume") / "key").write_bytes(key.encode())


def _tidy(path: Path) -> None:
    for kind in ("tmp", "old"):
        shutil.rmtree(_beside(path, kind), ignore_errors=True)
    if not (_beside(path, "resume") / "checkpoints").exists():
        shutil.rmtree(_beside(path, "resume"), ignore_errors=True)


def tidy_after_kill(path: Path) -> None:
    """Free the disk that an attempt at an output took, except for its checkpoints."""
    with suppress(InputError, OSError), locked(_beside(path, "lock"), "it is being made", patience=0):
        if (key := read_stamp(path).get("key")) and _is_progress_of(path, key):  # it was killed just after it succeeded
            forget_progress(path)
        _tidy(path)


def killed_outputs(work_dir: Path) -> Iterator[Path]:
    """The outputs whose making was begun and not ended."""
    for parent, folders, files in os.walk(work_dir):
        stamped = {name for name in folders if Path(parent, name, STAMP).exists()}
        folders[:] = [name for name in folders if name[0] != "." and name not in stamped]
        yield from (inner for name in stamped if _beside(inner := Path(parent, name, RUNTIME), "lock").exists())
        yield from (Path(parent, name.removeprefix(".lock-")) for name in files if name.startswith(".lock-"))


def _seal(folder: Path, stamp: Mapping[str, Any]) -> None:
    """Stamp a folder and put it on the disk, so that it is whole before it gets its name."""
    contents = {name: content_of(folder / name) for name in _files_in(folder)}
    if not stamp:  # a script's folder repeats byte for byte, so its stamp has no times
        contents = {name: content[-1:] for name, content in contents.items()}
    write_record(folder / STAMP, FORMAT_VERSION, {**made_by, **stamp, "files": list(contents), "contents": contents})
    for path in (*folder.rglob("*"), folder):
        sync(path)


@contextmanager
def atomic_dir(path: Path, stamp: Mapping[str, Any] | None = None) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` if the block succeeds. `stamp` is read at the block's end.

    Only a folder that was made this way is ever replaced, so a mistyped output name cannot cost the user's files.
    """
    path = path.resolve()
    if path.exists() and not (path / STAMP).exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: exists and was not made by farfield; name a new or empty folder")
    if not stamp:  # a script's output, not a job's
        for argument in _arguments():
            if os.path.isdir(argument) and argument.resolve() not in (path, *path.parents):  # noqa: PTH112 (never raises)
                refuse_damaged(argument)
    temporary = _beside(path, "tmp")
    with locked(_beside(path, "lock"), f"{path}: another process is making this folder"):
        try:
            _tidy(path)
            with naming_full_disk(path.parent):
                _claim_progress(path, (stamp or {}).get("key") or _command_key())
                temporary.mkdir()
                yield temporary
                _seal(temporary, stamp or {})
            remove_output(path)
            temporary.rename(path)
            for parent in path.parents:
                sync(parent)
            forget_progress(path)
        finally:
            _tidy(path)

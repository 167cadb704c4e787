"""`farfield transcribe` on a folder: each recording is done once, and a bad one stops no other."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from farfield.cli.outputs import fingerprint, origin_of, writing
from farfield.errors import InputError
from farfield.settings import suggest
from farfield.transcribe.folders import FoundRecording, find_recordings
from farfield.transcribe.formats import ENDINGS, ending_of
from farfield.transcribe.transcriber import Transcriber

log = logging.getLogger(__name__)

_LISTED = 5  # names in a message


def _endings(formats: Sequence[str]) -> list[str]:
    known = {ending[1:]: ending for ending in ENDINGS} | {"seglst": ".seglst.json"}
    names = [name.strip().lower().removeprefix(".") for given in formats for name in given.split(",")] or ["txt"]
    for name in names:
        if name not in known:
            raise InputError(f"--format: there is no format '{name}'; {suggest(name, known)}")
    return list(dict.fromkeys(known[name] for name in names))


def _listed(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths[:_LISTED])) + f" and {len(paths) - _LISTED} more" * (len(paths) > _LISTED)


def _name_other_files(others: Sequence[Path]) -> None:
    """By ending, so that a few recordings of an unknown kind are not lost among many notes."""
    for ending, count in Counter(path.suffix.lower() for path in others).items():
        own = [path for path in others if path.suffix.lower() == ending]
        log.warning("%d file(s) left alone, whose ending is not that of audio: %s", count, _listed(own))


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """Only a terminal shows it. Messages appear above it."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console, root = Console(stderr=True), logging.getLogger()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        handlers = root.handlers
        root.handlers = [logging.StreamHandler()] if console.is_terminal else handlers  # on the stream that rich set
        try:
            yield progress
        finally:
            root.handlers = handlers


def transcribe_folder(folder: Path, out: Path, formats: Sequence[str], options: Mapping[str, Any], force: bool) -> None:
    """`options` are those of `Transcriber`. Raises at the end if any recording failed."""
    endings = _endings(formats)
    if out.is_file() or (not out.exists() and out.name.lower().endswith(ENDINGS)):
        raise InputError(f"{out}: the transcripts of a folder go into a folder; --format says of what kind they are")
    recordings, others = find_recordings(folder, [out])

    def outputs(recording: FoundRecording) -> list[Path]:
        return [out / f"{recording.name}{ending}" for ending in endings]

    def origin(recording: FoundRecording) -> str:
        deciding = {name: value for name, value in options.items() if name != "device"}
        return fingerprint([version("farfield"), *recording.paths, *deciding.values()])

    def lacking(recording: FoundRecording) -> list[Path]:
        return [path for path in outputs(recording) if force or origin_of(path) != origin(recording)]

    ours = {path.resolve() for recording in recordings for path in outputs(recording)}
    _name_other_files([path for path in others if path.resolve() not in ours])
    if not recordings:
        raise InputError(f"{folder}: holds no recordings")
    waiting = [recording for recording in recordings if lacking(recording)]
    failed = []
    if waiting:
        transcriber = Transcriber(**options, scratch=out)
        transcriber.load()  # a fault of the model is no fault of one file

        def transcribe(recording: FoundRecording) -> None:
            for path in (paths := lacking(recording)):
                ending_of(path)
            with writing(paths, [recording.paths, *options.values()], "transcribe", force, origin(recording)):
                transcript = transcriber(recording.paths)
                for path in paths:
                    transcript.write(path)

        failed = _each(waiting, transcribe)
    done, skipped = len(waiting) - len(failed), len(recordings) - len(waiting)
    log.info("%s: %d transcribed, %d skipped as done before, %d failed", out, done, skipped, len(failed))
    if failed:
        raise InputError(f"{len(failed)} of {len(recordings)} recordings failed: {_listed(failed)}")


def _each(recordings: Sequence[FoundRecording], transcribe: Callable[[FoundRecording], None]) -> list[Path]:
    """The first file of each recording that failed."""
    failed = []
    with _progress_bar() as progress:
        for recording in progress.track(recordings, description="Recordings"):
            try:
                transcribe(recording)
            except Exception as error:  # whatever one file does to a library, the others deserve their turn
                failed.append(first := recording.paths[0])
                cause = str(error) if isinstance(error, InputError | OSError) else repr(error)
                log.error("failed: %s", cause if cause.startswith(str(first)) else f"{first}: {cause}")
    return failed

"""A work folder's runs: `runs/1.json`, `runs/2.json` and so on, one for each time that the results changed."""

import logging
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from farfield.errors import InputError
from farfield.files import read_record
from farfield.jobs.contents import sync
from farfield.jobs.outputs import read_stamp
from farfield.score.history.record import FILE_NAME, FORMAT_VERSION, KeptRun

logger = logging.getLogger(__name__)

FOLDER = "runs"


def kept_runs(work_dir: Path) -> list[Path]:
    """The oldest first."""
    numbered = (path for path in (work_dir / FOLDER).glob("*.json") if path.stem.isdecimal())
    return sorted(numbered, key=lambda path: int(path.stem))


def _has_released_results(work_dir: Path) -> bool:
    files = read_stamp(work_dir / "results").get("files", ())
    return "wer.csv" in files and FILE_NAME not in files


def current_run(work_dir: Path) -> KeptRun:
    """The run whose tables are in the work folder's `results`."""
    if _has_released_results(work_dir):
        from farfield.score.history.released import read_released

        run, written = read_released(work_dir), work_dir / "results/wer.csv"
    else:
        run = KeptRun.load(written := work_dir / "results" / FILE_NAME)
    time = datetime.fromtimestamp(written.stat().st_mtime).astimezone()
    return run.model_copy(update={"time": time.isoformat(timespec="seconds")})


def _add(work_dir: Path, run: KeptRun) -> None:
    number = max((int(path.stem) for path in kept_runs(work_dir)), default=0) + 1
    run.save(path := work_dir / FOLDER / f"{number}.json")
    sync(path)
    sync(path.parent)


def _is_latest(work_dir: Path) -> bool:
    """Whether the last kept run is the one in `results`. A rerun pays for this, so no record is checked."""
    for last in kept_runs(work_dir)[-1:]:
        with suppress(InputError):
            kept, current = (read_record(path, FORMAT_VERSION) for path in (last, work_dir / "results" / FILE_NAME))
            return kept | {"time": "", "command": ""} == current | {"command": ""}
    return False


def keep_run(work_dir: Path) -> bool:
    """Add the run in `results` to the folder's runs. False if it is the last of them already."""
    for unfinished in (work_dir / FOLDER).glob(".tmp-*.json"):  # of a run that was killed
        unfinished.unlink()
    if is_new := not _is_latest(work_dir):
        _add(work_dir, current_run(work_dir))
    return is_new


def keep_first_run(work_dir: Path) -> None:
    """Keep the results that a folder of 0.3.0 has, before a run replaces them."""
    if _has_released_results(work_dir) and not kept_runs(work_dir):
        try:
            _add(work_dir, current_run(work_dir))
        except InputError as error:
            logger.warning("%s; the earlier results are not kept for comparison", error)


def open_kept(path: Path) -> KeptRun:
    """A run's file, or the latest run of a work folder."""
    if not path.is_dir():
        return KeptRun.load(path)
    if kept := kept_runs(path):
        return KeptRun.load(kept[-1])
    if not (path / "results/wer.csv").is_file():
        raise InputError(f"{path}: has no scored run; give a work folder, or a file in its '{FOLDER}'")
    return current_run(path)

"""Running one job inside a worker process."""

import logging
import os
import pkgutil
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from farfield.errors import InputError
from farfield.jobs.job import Job
from farfield.jobs.outputs import atomic_dir
from farfield.jobs.threads import set_threads


class Assignment(NamedTuple):
    job: Job
    key: str
    log: Path
    threads: int


class Outcome(NamedTuple):
    error: str | None = None
    warnings: tuple[str, ...] = ()


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def _send_output_to(log: Path) -> None:
    """By descriptor, so that what compiled libraries print is kept too."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())


def execute(assignment: Assignment) -> Outcome:
    job, key, log, threads = assignment
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logger, warnings = logging.getLogger("farfield"), _Warnings()
    logger.setLevel(logging.INFO)
    logger.addHandler(warnings)
    set_threads(threads)
    try:
        _send_output_to(log)
        logger.info("%s makes %s on %d thread(s)", job.step.function, job.output, threads)
        began, began_cpu = time.perf_counter(), time.process_time()
        stamp: dict[str, Any] = {"key": key}
        with atomic_dir(job.output, stamp) as temporary:
            pkgutil.resolve_name(job.step.function)(*job.arguments, temporary)
            stamp |= {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - began_cpu}
        logger.info("Done in %(seconds).1f s (%(cpu_seconds).1f CPU s)", stamp)
        return Outcome(warnings=tuple(warnings.messages))
    except Exception as error:
        expected = isinstance(error, InputError | OSError)
        print(error if expected else traceback.format_exc(), file=sys.stderr)
        return Outcome(str(error) if expected else f"{type(error).__name__}: {error}", tuple(warnings.messages))
    finally:
        logger.removeHandler(warnings)

"""Running one job inside a worker process."""

import logging
import os
import pkgutil
import re
import resource
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from farfield.errors import InputError
from farfield.jobs.job import Job
from farfield.jobs.outputs import atomic_dir, read_stamp
from farfield.jobs.threads import set_threads

_DONE = "Done in %(seconds).1f s (%(cpu_seconds).1f CPU s, %(peak_mb)d MB at most)"


class Assignment(NamedTuple):
    job: Job
    key: str
    log: Path
    threads: int  # at most
    share: int | None = None  # the descriptor of a file whose size is the number that the job may use at the moment


class Outcome(NamedTuple):
    error: str | None = None
    warnings: tuple[str, ...] = ()
    out_of_memory: bool = False
    retry: bool = False  # the cluster ended the job, through no fault of its own
    kept_bytes: int = 0  # of memory, which the worker still holds


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def _send_output_to(log: Path) -> None:
    """Send output to the log by descriptor, so that what compiled libraries print is kept too."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as file:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):  # the last job's log may lie on a full disk
                stream.flush()
            os.dup2(file.fileno(), stream.fileno())


def mend_log(log: Path, output: Path) -> None:
    """Give a finished job whose log is lost or damaged one from its stamp. No job is run again for a log."""
    with suppress(OSError, KeyError):
        text = log.read_bytes() if log.exists() else b""
        if b"\0" in text or b" MB at most)\n" not in text:
            ending = f"\nThis log was lost or damaged; {output} is whole.\n{_DONE % read_stamp(output)}\n"
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_bytes((text.replace(b"\0", b"") + os.fsencode(ending)).lstrip())


class _Meter:
    """What a job uses, with the processes that it starts, in a worker that has run other jobs before."""

    def __init__(self) -> None:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak so far
        self._began = time.perf_counter(), time.process_time(), resource.getrusage(resource.RUSAGE_CHILDREN)

    def read(self) -> dict[str, float]:
        (began, began_cpu, before), children = self._began, resource.getrusage(resource.RUSAGE_CHILDREN)
        children_cpu = children.ru_utime + children.ru_stime - before.ru_utime - before.ru_stime
        if sys.platform == "linux":
            own = int(re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())[0])
            peak = 1024 * max(own, children.ru_maxrss if children.ru_maxrss > before.ru_maxrss else 0)
        else:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return {
            "seconds": time.perf_counter() - began,
            "cpu_seconds": time.process_time() - began_cpu + children_cpu,
            "peak_mb": round(peak / 1e6),
        }


def _failure(error: Exception) -> Outcome:
    expected = isinstance(error, InputError | OSError)
    with suppress(OSError):
        print(error if expected else traceback.format_exc(), file=sys.stderr)
    # Torch's allocator raises a plain RuntimeError.
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return Outcome(f"the job ran out of memory ({str(error) or 'MemoryError'})", out_of_memory=True)
    return Outcome(str(error) if expected else f"{type(error).__name__}: {error}")


def execute(assignment: Assignment) -> Outcome:
    from farfield.jobs.kernel_cache import guard_kernel_cache  # imports numba, which the scheduler does not need

    job, key, log, threads, share = assignment
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logger, warnings = logging.getLogger("farfield"), _Warnings()
    logger.setLevel(logging.INFO)
    logger.addHandler(warnings)
    set_threads(threads, None if share is None else lambda: os.fstat(share).st_size)
    try:
        _send_output_to(log)
        logger.info("%s makes %s on up to %d thread(s)", job.step.function, job.output, threads)
        guard_kernel_cache()
        meter = _Meter()
        stamp: dict[str, Any] = {"key": key, "stage": job.step.stage, "function": job.step.function}
        with atomic_dir(job.output, stamp) as temporary:
            pkgutil.resolve_name(job.step.function)(*job.arguments, **job.keywords, out_dir=temporary)
            stamp |= meter.read()
        logger.info(_DONE, stamp)
        return Outcome(warnings=tuple(warnings.messages), kept_bytes=psutil.Process().memory_info().rss)
    except Exception as error:
        return _failure(error)
    finally:
        logger.removeHandler(warnings)

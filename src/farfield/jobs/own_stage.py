"""Running a user's own stage: a shell command with a log, of which nothing outlives the run."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from farfield.errors import InputError
from farfield.jobs.stage_list import Stage
from farfield.jobs.threads import LIBRARY_THREADS

_GRACE_SECONDS = 3  # for a command to tidy up, between SIGTERM and SIGKILL


def _stop(keeper: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error, subprocess.TimeoutExpired):
        for process in psutil.Process(keeper.pid).children(recursive=True):
            with suppress(psutil.Error):
                process.terminate()
        keeper.wait(_GRACE_SECONDS)


def run_own_stage(stage: Stage, work_dir: Path, nj: int) -> None:
    """The command's output goes to the terminal and to its log. Its failure is an error that names the log."""
    log = work_dir / "exp" / "log" / f"stage.{stage.name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    # The script sets the user's own limits on threads, if there are any.
    environment = {name: value for name, value in os.environ.items() if name not in LIBRARY_THREADS}
    environment |= {"FARFIELD_WORK_DIR": str(work_dir), "FARFIELD_NJ": str(nj), "PYTHONUNBUFFERED": "1"}
    # A nameless file, as the script holds the environment, which is not for a command line or a log.
    with tempfile.TemporaryFile() as script, log.open("wb", buffering=0) as logged:
        script.write(os.fsencode(stage.script))
        script.seek(0)
        logged.write(os.fsencode(f"# {stage}: {stage.command}\n"))
        bash = ["bash", "-c", f'eval "$(cat <&{script.fileno()})"', f"stage {stage.number:g}"]
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "farfield.jobs.keeper", "command", str(os.getpgrp()), *bash],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[script.fileno()],
            process_group=0,
            env=environment,
        ) as keeper:
            assert keeper.stdout
            try:
                while printed := os.read(keeper.stdout.fileno(), 1 << 16):
                    logged.write(printed)
                    sys.stdout.buffer.write(printed)
                    sys.stdout.buffer.flush()
            except BaseException:
                _stop(keeper)
                raise
            code = keeper.wait()
        number = -code if code < 0 else code - 128
        ending = signal.strsignal(number) if number in signal.valid_signals() else None
        ending = f"exit status {code}" + (f" ({ending})" if ending else "")
        logged.write(f"# Ended with {ending}\n".encode())
    if code:
        raise InputError(f"stage {stage.number:g} {stage.name} failed with {ending}\n  see {log}")

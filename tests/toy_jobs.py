"""Job functions that worker processes can import."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from farfield.errors import InputError
from farfield.jobs.outputs import resume_dir
from farfield.jobs.threads import ordered_map

_REQUESTS = ("SLURM_JOB_PARTITION", "SLURM_MEM_PER_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID")
_kept = []


def upper(source, out_dir):
    text = source.read_text()
    (out_dir / "partial").write_text("")
    if text == "refuse":
        raise InputError(f"{source}: refused")
    if text == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    print("shouting")
    (out_dir / "text").write_text(text.upper())


def repeat(folder, times, out_dir):
    (out_dir / "text").write_text((folder / "text").read_text() * times)


def act(name, action, folder, out_dir):
    """Do what the test asks for, and note each attempt in `folder`."""
    folder = Path(folder)
    checkpoint = resume_dir(out_dir) / "checkpoint"
    resumed = checkpoint.exists()
    checkpoint.touch()
    (out_dir / "text").write_text("half")
    if action == "wait":  # with a grandchild that has neither its parent nor this session, as torchrun's may
        subprocess.run(["sh", "-c", 'sleep 600 & echo $! >"$0"', folder / "child"], start_new_session=True)
        (folder / "worker").write_text(str(os.getpid()))
    with (folder / "notes").open("a") as notes:
        notes.write(f"{name} {'resumed' if resumed else 'began'}\n")
    while action == "wait" and not (folder / "go").exists():
        time.sleep(0.02)
    if action == "fill" and not (folder / "go").exists():
        import numpy

        from farfield.audio.writer import write_wav

        write_wav(out_dir / "long.wav", [numpy.zeros((1, 400_000))])
    if action.startswith("allocate"):
        b"x" * int(action.split()[1])
    if action.startswith("keep"):
        _kept.append(b"x" * int(action.split()[1]))
    (out_dir / "text").write_text("whole")
    (out_dir / "environment.json").write_text(json.dumps({key: os.environ.get(key) for key in _REQUESTS}))


def hold_gpus(folder, out_dir):
    gpus = [Path(folder, name) for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
    for gpu in gpus:
        gpu.mkdir()  # fails if another job has it
    (out_dir / "text").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    time.sleep(0.2)
    for gpu in gpus:
        gpu.rmdir()


def count_threads(folder, out_dir):
    """Note the threads that a map uses beside another job, and after that job has ended."""

    def used():
        return len(set(ordered_map(lambda _: time.sleep(0.01) or threading.get_ident(), range(8))))

    (out_dir / "beside").write_text(str(used()))
    Path(folder, "go").touch()
    deadline = time.monotonic() + 60
    while used() == 1 and time.monotonic() < deadline:
        pass
    (out_dir / "alone").write_text(str(used()))

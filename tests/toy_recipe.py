"""A recipe of one stage whose jobs do as they are told, and a way for tests to run it."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml

from farfield.cli.stages import run_recipe
from farfield.jobs import slurm
from farfield.jobs.job import Job, Step
from farfield.jobs.stages import open_run


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class Toy:
    """`jobs` maps names to actions of `toy_jobs.act`. A job whose name begins with "gpu" asks for one."""

    def __init__(self, folder, jobs, **slurm_settings):
        self.folder, self.work = folder, folder / "ma réunion"
        self.configure(jobs, **slurm_settings)

    def configure(self, jobs, **slurm_settings):
        (self.folder / "toy.yaml").write_text(yaml.safe_dump({"jobs": jobs, "slurm": slurm_settings}))

    def start(self, *options, prefix=()):
        program = [
            sys.executable,
            __file__,
            "--define-stage",
            "0 only the only stage",
            *["--nj", "3"] * ("--nj" not in options),
        ]
        return subprocess.Popen(
            [*prefix, *program, "--work-dir", self.work, *options],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        )

    def run(self, *options, succeeds=True, prefix=()):
        printed = (run := self.start(*options, prefix=prefix)).communicate()[0]
        assert (run.returncode == 0) == succeeds, printed
        assert "Traceback" not in printed
        return printed

    def notes(self):
        return sorted((self.folder / "notes").read_text().splitlines()) if (self.folder / "notes").exists() else []

    def waiting(self, note="slow began"):
        """The worker and its grandchild, once the job "quick" is done and "slow" has begun to wait."""
        until(lambda: note in self.notes() and (self.work / "exp/quick").exists())
        return [psutil.Process(int((self.folder / name).read_text())) for name in ("worker", "child")]

    def let_go(self):
        (self.folder / "go").touch()

    def made(self):
        return {path.parent.name: path.read_text() for path in self.work.glob("exp/[!.]*/text")}


def main(request, corpus: Path | None = None):
    conf = yaml.safe_load(Path(request.conf).read_text())
    with open_run(request, slurm.SlurmSettings(**conf["slurm"]), [corpus] if corpus else []) as run:
        jobs = [
            Job(Step("toy_jobs:act", 1, "only", name.startswith("gpu")), run.work_dir / "exp" / name, arguments)
            for name, action in conf["jobs"].items()
            for arguments in [(name, action, str(Path.cwd()))]
        ]
        run.run_stages(lambda _: map(run.scheduler.add, jobs))


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # for Slurm's jobs
    slurm._QUEUE_SECONDS = 1.0
    run_recipe(main, "toy.yaml", ["only"])

"""A recipe of three stages, each of which reads the one before. The first reads `input` in the current folder."""

from pathlib import Path

from farfield.cli.stages import run_recipe
from farfield.jobs.job import Job, Step
from farfield.jobs.slurm import SlurmSettings
from farfield.jobs.stages import open_run

STAGES = ("one", "two", "three")


def copy(source, name, out_dir):
    (out_dir / "text").write_text(f"{source.read_text()} {name}")
    with Path("order").open("a") as order:
        print(name, file=order)


def main(request):
    with open_run(request, SlurmSettings()) as run:
        jobs, source = {}, Path("input").absolute()
        for name in STAGES:
            output = run.work_dir / "exp" / name
            jobs[name] = [run.scheduler.add(Job(Step("toy_stages:copy", 1, name), output, (source, name)))]
            source = output / "text"
        run.run_stages(jobs.__getitem__)


if __name__ == "__main__":
    run_recipe(main, "toy", STAGES)

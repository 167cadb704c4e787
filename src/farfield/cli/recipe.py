"""The options of `run.sh`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from farfield.cli.script import new_app, run_app

_SLURM_JOBS = 100


def recipe(
    define_stage: Annotated[list[str], Option(hidden=True, help="'NUMBER NAME TITLE', from run.sh")],
    stage: Annotated[int, Option(help="the first stage to run")] = 0,
    stop_stage: Annotated[int, Option(help="the last stage to run")] = 9,
    conf: Annotated[str, Option(metavar="FILE", help="the experiment, or its name in conf/experiment")] = "demo",
    frontend: Annotated[
        str | None, Option(metavar="NAME|FILE", help="run the experiment's models on this front-end, and add its rows")
    ] = None,
    work_dir: Annotated[Path | None, Option(metavar="DIR", help="[default: work/<experiment>]")] = None,
    nj: Annotated[int | None, Option(min=1, help=f"jobs at once [default: the cores; {_SLURM_JOBS} on Slurm]")] = None,
    cmd: Annotated[Literal["local", "slurm"], Option(help="where jobs run")] = "local",
    force: Annotated[bool, Option("--force", help="redo the chosen stages though they are up to date")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="list what would be done, and the disk it needs")] = False,
    corpus: Annotated[Path | None, Option(metavar="DIR", help="a copy of the corpus, in AMI's layout")] = None,
    annotations: Annotated[
        Path | None, Option(metavar="ZIP|DIR", help="AMI's annotations; a simulated corpus replays them")
    ] = None,
    speech: Annotated[
        Path | None, Option(metavar="DIR", help="recorded speech to simulate from: LibriSpeech or a Kaldi folder")
    ] = None,
) -> None:
    """Run an experiment from array recordings to WER tables. Only what is missing or out of date is made."""
    from farfield.experiment.progress import Stage
    from farfield.experiment.run import Request, run_stages
    from farfield.experiment.state import Sources
    from farfield.jobs.threads import usable_cores

    stages = [Stage(int(number), name, title) for number, name, title in (one.split(" ", 2) for one in define_stage)]
    given = {"corpus": corpus, "annotations": annotations, "speech": speech}
    sources = Sources(**{name: path.resolve() for name, path in given.items() if path})
    jobs = nj or (usable_cores() if cmd == "local" else _SLURM_JOBS)
    run_stages(Request(stages, stage, stop_stage, conf, frontend, work_dir, jobs, cmd, force, dry_run, sources))


if __name__ == "__main__":
    app = new_app()
    app.command()(recipe)
    run_app(app, "./run.sh")

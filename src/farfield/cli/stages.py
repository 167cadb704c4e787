"""The options that every `run.sh` has."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from farfield.cli.script import Command, new_app, run_app

_SLURM_JOBS = 100


def run_recipe(main: Callable[..., None], default_conf: str) -> None:
    """Run `main` as a `run.sh`. It takes a `jobs.stages.Request`, then its own options; its docstring is the help."""

    def command(
        define_stage: Annotated[list[str], Option(hidden=True, help="'NUMBER NAME TITLE', from run.sh")],
        stage: Annotated[int, Option(help="the first stage to run")] = 0,
        stop_stage: Annotated[int | None, Option(help="the last stage to run [default: the last]")] = None,
        conf: Annotated[str, Option(metavar="FILE", help="the experiment, or its name in conf/")] = default_conf,
        preset: Annotated[str, Option("--default-conf", hidden=True, help="from a run.sh that calls another")] = "",
        work_dir: Annotated[Path | None, Option(metavar="DIR", help="[default: work/<experiment>]")] = None,
        nj: Annotated[
            int | None, Option(min=1, help=f"jobs at once [default: the cores; {_SLURM_JOBS} on Slurm]")
        ] = None,
        cmd: Annotated[Literal["local", "slurm"], Option(help="where jobs run")] = "local",
        force: Annotated[bool, Option("--force", help="redo the chosen stages though they are up to date")] = False,
        dry_run: Annotated[bool, Option("--dry-run", help="list what would be done, and the disk it needs")] = False,
        **own: Any,
    ) -> None:
        from farfield.jobs.progress import Stage
        from farfield.jobs.stages import Request
        from farfield.jobs.threads import usable_cores

        stages = [Stage(int(number), *words) for number, *words in (one.split(" ", 2) for one in define_stage)]
        last = stages[-1].number if stop_stage is None else stop_stage
        jobs = nj or (usable_cores() if cmd == "local" else _SLURM_JOBS)
        main(Request(stages, stage, last, conf or preset, work_dir, jobs, cmd, force, dry_run), **own)

    *shared, _ = inspect.signature(command).parameters.values()
    _, *added = inspect.signature(main).parameters.values()
    command.__signature__ = inspect.Signature([*shared, *added])  # type: ignore[attr-defined]
    app = new_app()
    app.command(cls=Command, help=main.__doc__)(command)
    run_app(app, "./run.sh")

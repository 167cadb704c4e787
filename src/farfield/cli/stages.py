"""The options that every `run.sh` has."""

import inspect
import os
from annotationlib import Format
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from farfield.cli.script import Command, new_app, run_app

_SLURM_JOBS = 100


def run_recipe(main: Callable[..., None], default_conf: str, planned: Sequence[str]) -> None:
    """Run `main` as a `run.sh`. It takes a `jobs.stages.Request`, then its own options; its docstring is the help.

    `planned` names the stages that it plans, in order.
    """

    def command(
        define_stage: Annotated[list[str], Option(hidden=True, help="'NUMBER NAME TITLE', from run.sh")],
        stage_commands: Annotated[str, Option(hidden=True, help="a file with the user's own, from run.sh")] = "",
        stage: Annotated[float | None, Option(metavar="N", help="the first stage to run [default: the first]")] = None,
        stop_stage: Annotated[
            float | None, Option(metavar="N", help="the last stage to run [default: the last]")
        ] = None,
        conf: Annotated[str, Option(metavar="FILE", help="the experiment, or its name in conf/")] = default_conf,
        preset: Annotated[str, Option("--default-conf", hidden=True, help="from a run.sh under egs/")] = "",
        work_dir: Annotated[Path | None, Option(metavar="DIR", help="[default: work/<experiment>]")] = None,
        nj: Annotated[
            int | None, Option(min=1, help=f"jobs at once [default: the cores; {_SLURM_JOBS} on Slurm]")
        ] = None,
        cmd: Annotated[Literal["local", "slurm"], Option(help="where jobs run")] = "local",
        force: Annotated[bool, Option("--force", help="redo the chosen stages though they are up to date")] = False,
        dry_run: Annotated[bool, Option("--dry-run", help="list what would be done, and the disk it needs")] = False,
        **own: Any,
    ) -> None:
        from farfield.jobs.stage_list import read_stages
        from farfield.jobs.stages import Request
        from farfield.jobs.threads import usable_cores

        commands = os.fsdecode(Path(stage_commands).read_bytes()).split("\0")[:-1] if stage_commands else []
        stages = read_stages(define_stage, commands, planned)
        first = stages[0].number if stage is None else stage
        last = stages[-1].number if stop_stage is None else stop_stage
        jobs = nj or (usable_cores() if cmd == "local" else _SLURM_JOBS)
        main(Request(stages, first, last, conf or preset, work_dir, jobs, cmd, force, dry_run), **own)

    *shared, _ = inspect.signature(command).parameters.values()
    # The first parameter's class is not imported yet, so that --help is quick.
    _, *added = inspect.signature(main, annotation_format=Format.FORWARDREF).parameters.values()
    command.__signature__ = inspect.Signature([*shared, *added])  # type: ignore[attr-defined]
    app = new_app()
    app.command(cls=Command, help=main.__doc__)(command)
    run_app(app, "./run.sh")

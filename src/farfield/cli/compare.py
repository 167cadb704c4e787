"""`farfield compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="A work folder, or a run such as work/demo/runs/2.json.")],
    second: Annotated[
        Path | None, typer.Argument(metavar="[B]", help="Likewise. Without it, A's last two runs are compared.")
    ] = None,
    only: Annotated[str, typer.Option("--class", metavar="NAME", help="Compare on one class of segments.")] = "all",
    form: Annotated[Literal["text", "markdown", "latex"], typer.Option("--format", help="Of the tables.")] = "text",
    listing: Annotated[bool, typer.Option("--list", help="List the runs of the work folder A.")] = False,
) -> None:
    """Two runs side by side: each system's WER in both, the settings that differ, and a paired test of B less A."""
    from farfield.score.history.printing import print_comparison, print_runs

    if listing and second:
        raise typer.BadParameter("--list takes one work folder")
    if listing:
        print_runs(first)
    else:
        print_comparison(first, second, only, form)

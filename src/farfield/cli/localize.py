"""`farfield localize`."""

from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.options import ArrayOption, AudioArgument, ForceOption, ThreadsOption
from farfield.cli.outputs import writing


def localize(
    inputs: AudioArgument,
    out: Annotated[Path, typer.Option("-o", "--out", metavar="OUT.csv", help="The picture goes to OUT.png.")],
    array: ArrayOption = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A trained network.  [default: SRP-PHAT]")] = None,
    sources: Annotated[int | None, typer.Option(min=1, help="Keep at most this many sources at each time.")] = None,
    tracks: Annotated[bool, typer.Option("--tracks", help="Add a column with each row's track number.")] = False,
    force: ForceOption = False,
    nj: ThreadsOption = None,
) -> None:
    """Find where the talkers are: a row of time,azimuth_deg,probability for each active source, every 0.1 s."""
    from farfield import Localizer

    with writing([out, out.with_name(f"{out.stem}.png")], [inputs, array, model], "localize", force):
        Localizer(array, model=model, sources=sources, tracks=tracks).write(inputs, out=out)

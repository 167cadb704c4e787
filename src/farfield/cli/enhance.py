"""`farfield enhance`."""

from pathlib import Path
from typing import Annotated

import typer

ArrayOption = Annotated[
    str | None, typer.Option("--array", metavar="NAME|FILE", help="The microphones' positions: conf/array or YAML.")
]
DeviceOption = Annotated[str, typer.Option("--device", metavar="auto|cpu|cuda", help="Where blocks with GPU code run.")]
ThreadsOption = Annotated[int | None, typer.Option("--nj", min=1, help="Threads.  [default: one a core]")]


def enhance(
    inputs: Annotated[list[Path], typer.Argument(metavar="IN...", help="One multi-channel file, or one a channel.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="A WAV file; with --rttm, a folder.")],
    frontend: Annotated[str, typer.Option(metavar="NAME|FILE", help="A name in conf/frontend, or a YAML file.")],
    rttm: Annotated[Path | None, typer.Option(help="Who speaks when.")] = None,
    array: ArrayOption = None,
    device: DeviceOption = "auto",
    nj: ThreadsOption = None,
) -> None:
    """Turn an array recording into a 16 kHz WAV as long as the input or, with --rttm, a WAV for each turn."""
    from farfield.audio.geometry import load_array
    from farfield.frontend.chain import load_frontend
    from farfield.frontend.enhance import enhance_files
    from farfield.jobs.threads import set_threads

    if nj:
        set_threads(nj)
    enhance_files(load_frontend(frontend), inputs, out, rttm, load_array(array) if array else None, device)

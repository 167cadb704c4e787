"""`farfield enhance`."""

from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.options import ArrayOption, AudioArgument, DeviceOption, ThreadsOption


def enhance(
    inputs: AudioArgument,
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

    enhance_files(load_frontend(frontend), inputs, out, rttm, load_array(array) if array else None, device)

"""`farfield diarize`."""

from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.options import (
    ArrayOption,
    AudioArgument,
    DeviceOption,
    DiarizerOption,
    ForceOption,
    SpeakersOption,
    ThreadsOption,
)
from farfield.cli.outputs import writing


def diarize(
    inputs: AudioArgument,
    out: Annotated[Path, typer.Option("-o", "--out", help="An RTTM file.")],
    speakers: SpeakersOption = None,
    diarizer: DiarizerOption = "default",
    array: ArrayOption = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    nj: ThreadsOption = None,
) -> None:
    """Find how many people speak in a recording of any length, and when."""
    from farfield.diarize.diarizer import Diarizer

    with writing([out], [inputs, diarizer, array], "diarize", force):
        Diarizer(diarizer, speakers=speakers, array=array, device=device, nj=nj).write(inputs, out=out)

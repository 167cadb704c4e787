"""The options that several commands and scripts share."""

from pathlib import Path
from typing import Annotated

import typer

from farfield.choices import Device


def _use_threads(count: int | None) -> None:
    from farfield.jobs.threads import set_threads

    if count:
        set_threads(count)


AudioArgument = Annotated[list[Path], typer.Argument(metavar="IN...", help="One multi-channel file, or one a channel.")]
ArrayOption = Annotated[
    str | None, typer.Option("--array", metavar="NAME|FILE", help="The microphones' positions: conf/array or YAML.")
]
RecordingOption = Annotated[
    str | None, typer.Option("--recording", metavar="NAME", help="Its name in the RTTM file, if not the audio's.")
]
SpeakersOption = Annotated[
    str | None,
    typer.Option("--speakers", metavar="N|MIN-MAX", help="How many speak: 4, 2-6, 2- or -6.  [default: any]"),
]
DiarizerOption = Annotated[
    str, typer.Option("--diarizer", metavar="NAME|FILE", help="A name in conf/diarizer, or a YAML file.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace an output that this command did not make.")]
DeviceOption = Annotated[Device, typer.Option("--device", help="Where code for a GPU runs.")]
# It takes effect as it is parsed, so a command need not look at its value.
ThreadsOption = Annotated[
    int | None, typer.Option("--nj", min=1, callback=_use_threads, help="Threads.  [default: one a core]")
]

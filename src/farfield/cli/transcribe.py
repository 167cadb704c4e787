"""`farfield transcribe`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.options import ArrayOption, AudioArgument, DeviceOption, ForceOption, RecordingOption, ThreadsOption
from farfield.cli.outputs import writing

_FRONTEND_HELP = "A name in conf/frontend, or a YAML file.  [default: gss with --rttm, else ds8; sdm for one channel]"
_MODEL_HELP = (
    "A name in conf/model, a Hugging Face name, or the folder of a checkpoint or of a model that run.sh trained."
)


def transcribe(
    inputs: AudioArgument,
    out: Annotated[list[Path], typer.Option("-o", "--out", help="Ends in .txt .stm .ctm .srt or .json; repeatable.")],
    frontend: Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_FRONTEND_HELP)] = None,
    model: Annotated[str, typer.Option(metavar="NAME|DIR", help=_MODEL_HELP)] = "parakeet",
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="What is spoken, such as de; for Whisper.  [default: detected]")
    ] = None,
    any_sound: Annotated[bool, typer.Option("--any-sound", help="Also recognise what seems to be no voice.")] = False,
    rttm: Annotated[Path | None, typer.Option(help="Who speaks when; each of its segments gets a line.")] = None,
    recording: RecordingOption = None,
    array: ArrayOption = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    nj: ThreadsOption = None,
) -> None:
    """Turn a recording of any length into text with word times and, with --rttm, who said what."""
    from farfield.audio.geometry import load_array
    from farfield.transcribe.pipeline import transcribe_files

    for name in ("decode", "neural"):  # the jobs' notes are of scratch files and for a job's log
        logging.getLogger(f"farfield.{name}").setLevel(logging.WARNING)
    with writing(out, [inputs, rttm, frontend, model, array], "transcribe", force):
        geometry = load_array(array) if array else None
        transcribe_files(inputs, out, model, frontend, rttm, geometry, device, recording, language, any_sound)

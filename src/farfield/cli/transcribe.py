"""`farfield transcribe`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from farfield.cli.options import (
    ArrayOption,
    DeviceOption,
    DiarizerOption,
    ForceOption,
    RecordingOption,
    SpeakersOption,
    ThreadsOption,
)
from farfield.cli.outputs import writing
from farfield.errors import InputError
from farfield.transcribe import DEFAULT_MODEL

_INPUT_HELP = "One multi-channel file, one file a channel, or a folder of recordings."
_OUT_HELP = "Ends in .txt .srt .vtt .json .stm .ctm .rttm or .seglst.json; repeatable. For a folder, a folder."
_FORMAT_HELP = "For a folder: the endings to write, as in srt,json; repeatable.  [default: txt]"
_FRONTEND_HELP = "A name in conf/frontend, or a YAML file.  [default: tracked; ds8 without turns; sdm for one channel]"
_MODEL_HELP = (
    "A name in conf/model, a Hugging Face name, or the folder of a checkpoint or of a model that run.sh trained."
)
_LANGUAGE_HELP = "What is spoken, such as de. Whisper is told; a transducer keeps to its alphabet.  [default: detected]"


def _transcribe_one(inputs: list[Path], out: list[Path], options: dict[str, Any], force: bool) -> None:
    from farfield.audio.inputs import read_audio
    from farfield.frontend.given_turns import given_turns
    from farfield.transcribe.formats import ending_of
    from farfield.transcribe.transcriber import Transcriber

    with writing(out, [inputs, *options.values()], "transcribe", force):
        # Faults of the files are told before a model is downloaded.
        for path in out:
            ending_of(path)
        given_turns(options["rttm"], audio := read_audio(inputs), options["recording"])
        for path in out:
            path.parent.mkdir(parents=True, exist_ok=True)
        transcript = Transcriber(**options, scratch=out[0].parent)(audio)
        for path in out:
            transcript.write(path)


def transcribe(
    inputs: Annotated[list[Path], typer.Argument(metavar="IN...", help=_INPUT_HELP)],
    out: Annotated[list[Path], typer.Option("-o", "--out", help=_OUT_HELP)],
    formats: Annotated[list[str] | None, typer.Option("--format", metavar="ENDING", help=_FORMAT_HELP)] = None,
    frontend: Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_FRONTEND_HELP)] = None,
    model: Annotated[str, typer.Option(metavar="NAME|DIR", help=_MODEL_HELP)] = DEFAULT_MODEL,
    language: Annotated[str | None, typer.Option(metavar="CODE", help=_LANGUAGE_HELP)] = None,
    diarize: Annotated[bool, typer.Option(help="Find who speaks when, unless --rttm says so.")] = True,
    speakers: SpeakersOption = None,
    diarizer: DiarizerOption = "default",
    any_sound: Annotated[bool, typer.Option("--any-sound", help="Also recognise what seems to be no voice.")] = False,
    rttm: Annotated[Path | None, typer.Option(help="Who speaks when; each of its segments gets a line.")] = None,
    recording: RecordingOption = None,
    array: ArrayOption = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    nj: ThreadsOption = None,
) -> None:
    """Turn a recording, or a folder of them, into who said what, with word times."""
    for name in ("decode", "neural"):  # the jobs' notes are of scratch files and for a job's log
        logging.getLogger(f"farfield.{name}").setLevel(logging.WARNING)
    options = {
        "model": model,
        "frontend": frontend,
        "language": language,
        "diarize": diarize,
        "speakers": speakers,
        "diarizer": diarizer,
        "any_sound": any_sound,
        "rttm": rttm,
        "recording": recording,
        "array": array,
        "device": device,
    }
    if not (folders := [path for path in inputs if path.is_dir()]):
        if formats:
            raise InputError("--format is for a folder of recordings; for one, the ending of -o gives the format")
        return _transcribe_one(inputs, out, options, force)
    if len(inputs) > 1 or len(out) > 1 or recording:
        raise InputError(f"{folders[0]}: a folder is the only input, with one -o for a folder and no --recording")
    from farfield.cli.transcribe_folder import transcribe_folder

    return transcribe_folder(folders[0], out[0], formats or [], options, force)

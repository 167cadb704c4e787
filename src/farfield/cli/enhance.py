"""`farfield enhance`."""

import zlib
from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.options import ArrayOption, AudioArgument, DeviceOption, ForceOption, RecordingOption, ThreadsOption
from farfield.cli.outputs import writing

_SAMPLED_BYTES = 1 << 20


def _named(inputs: list[Path]) -> str:
    """The command with its meeting, so that one meeting's turns never take the place of another's."""
    files, checksum = sorted(filter(Path.is_file, inputs)), 0
    for path in files:  # many meetings' files are called ch1.wav
        with path.open("rb") as file:
            file.seek(path.stat().st_size // 2)
            checksum = zlib.crc32(file.read(_SAMPLED_BYTES), checksum)
    return f"enhance of {', '.join(path.name for path in files)} (audio {checksum:08x})"


def enhance(
    inputs: AudioArgument,
    out: Annotated[Path, typer.Option("-o", "--out", help="A WAV file; with --rttm, a folder.")],
    frontend: Annotated[str, typer.Option(metavar="NAME|FILE", help="A name in conf/frontend, or a YAML file.")],
    rttm: Annotated[Path | None, typer.Option(help="Who speaks when.")] = None,
    recording: RecordingOption = None,
    array: ArrayOption = None,
    device: DeviceOption = "auto",
    force: ForceOption = False,
    nj: ThreadsOption = None,
) -> None:
    """Turn an array recording into a 16 kHz WAV as long as the input or, with --rttm, a WAV for each turn."""
    from farfield import Enhancer

    with writing([out], [inputs, rttm, frontend, array], _named(inputs), force):
        Enhancer(frontend, array=array, rttm=rttm, recording=recording, device=device).write(inputs, out=out)

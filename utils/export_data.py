#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from farfield.cli.script import run_script


def main(
    form: Annotated[Literal["kaldi", "lhotse"], Argument(metavar="kaldi|lhotse")],
    prepared_dir: Annotated[Path, Argument(help="a work folder's data/corpus")],
    out_dir: Path,
    chosen: Annotated[
        Path | None, Option("--set", help="a set's folder or one of its manifests [default: the whole corpus]")
    ] = None,
    audio: Annotated[Path | None, Option(help="a front-end's output, such as exp/ds8/audio: a WAV a segment")] = None,
    features: Annotated[Path | None, Option(help="static features, such as exp/ds8/plp")] = None,
    decode: Annotated[Path | None, Option(help="a decode folder, for its hypotheses")] = None,
) -> None:
    """Write a corpus or a set for Kaldi or Lhotse, with enhanced audio, features and hypotheses if asked."""
    from farfield.export.kaldi import write_kaldi
    from farfield.export.lhotse import write_lhotse
    from farfield.export.material import export

    export(write_kaldi if form == "kaldi" else write_lhotse, prepared_dir, out_dir, chosen, audio, features, decode)


if __name__ == "__main__":
    run_script(main)

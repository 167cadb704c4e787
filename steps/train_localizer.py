#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farfield.cli.script import run_script


def main(
    array: Annotated[str, Argument(help="a geometry file, or a name in conf/array")],
    out_dir: Path,
    speech: Annotated[
        Path | None, Option(metavar="DIR", help="LibriSpeech, TIMIT or a Kaldi folder [default: synthetic voices]")
    ] = None,
    conf: Annotated[str, Option(help="a name in conf/localizer, or a YAML file")] = "rooms",
) -> None:
    """Train a network for `farfield localize --model` in simulated rooms. After a kill, the same command resumes."""
    from farfield.jobs.outputs import atomic_dir
    from farfield.scenes.any_array import train_for_array
    from farfield.scenes.settings import LocaliserSettings
    from farfield.settings import find_conf, load_settings

    settings = load_settings(LocaliserSettings, find_conf("localizer", conf))
    with atomic_dir(out_dir) as temporary:
        train_for_array(array, speech, settings, temporary)


if __name__ == "__main__":
    run_script(main)

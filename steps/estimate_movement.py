#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Argument

from farfield.cli.options import ThreadsOption
from farfield.cli.script import run_script


def main(
    data_dir: Path,
    array: Annotated[str, Argument(help="a name in conf/array, or a YAML file")],
    out_dir: Path,
    nj: ThreadsOption = None,
) -> None:
    """Label the segments of the prepared corpus DATA_DIR still or moving, into OUT_DIR/segments.jsonl.gz."""
    from farfield.audio.geometry import load_array
    from farfield.frontend.movement import estimate_corpus_movement
    from farfield.jobs.outputs import atomic_dir

    with atomic_dir(out_dir) as folder:
        estimate_corpus_movement(data_dir, load_array(array), folder)


if __name__ == "__main__":
    run_script(main)

#!/usr/bin/env python3
from pathlib import Path

from farfield.cli.script import run_script


def main(lang_dir: Path, model_dir: Path, out_dir: Path) -> None:
    """Build the HCLG decoding graph for a language model and a model's tree."""
    from farfield.decode.graph import make_graph
    from farfield.jobs.outputs import atomic_dir

    with atomic_dir(out_dir) as temporary:
        make_graph(lang_dir, model_dir, temporary)


if __name__ == "__main__":
    run_script(main)

#!/usr/bin/env python3
from pathlib import Path

from farfield.cli.script import run_script


def main(lang_dir: Path, emissions_dir: Path, out_dir: Path) -> None:
    """Make HLG from a lang folder's language model and the units of a CTC model's output."""
    from farfield.decode.ctc_graph import make_ctc_graph
    from farfield.jobs.outputs import atomic_dir

    with atomic_dir(out_dir) as temporary:
        make_ctc_graph(lang_dir, emissions_dir, temporary)


if __name__ == "__main__":
    run_script(main)

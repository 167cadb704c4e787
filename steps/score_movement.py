#!/usr/bin/env python3
from pathlib import Path

from farfield.cli.script import run_script


def main(manifest: Path, corpus_dir: Path) -> None:
    """Score the estimated movement labels in MANIFEST against the true positions of the simulated CORPUS_DIR."""
    from farfield.score.movement import confusions, movement_table

    print(movement_table(confusions(manifest, corpus_dir)))


if __name__ == "__main__":
    run_script(main)

#!/usr/bin/env python3
from pathlib import Path

from farfield.cli.script import run_script


def main(model_dir: Path) -> None:
    """Give a model in a work folder of 0.3.0 its lexicon, graph and weights, so that it can be copied alone."""
    from farfield.recognisers.in_place import complete

    complete(model_dir)


if __name__ == "__main__":
    run_script(main)

#!/usr/bin/env python3
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farfield.cli.script import run_script


def main(
    corpus_dir: Annotated[Path, Argument(help="anything that ./run.sh takes as --corpus")],
    read_audio: Annotated[
        bool, Option("--read-audio", help="read the audio through, and not only its headers")
    ] = False,
) -> None:
    """List every problem of a corpus with its file and line, and say what it holds. Fails if there is a problem."""
    from farfield.corpus.own.validate import validate_corpus

    problems, description = validate_corpus(corpus_dir, read_audio)
    print(*problems, description, f"{len(problems):,} problem(s)" if problems else "No problems.", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    run_script(main)

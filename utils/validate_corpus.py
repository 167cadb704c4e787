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
    run_commands: Annotated[bool, Option("--run-commands", help="accept any command; --read-audio runs them")] = False,
) -> None:
    """List a corpus's problems by file and line, its unused files, and what it holds. Fails if there is a problem."""
    from farfield.corpus.own.validate import validate_corpus

    print(findings := validate_corpus(corpus_dir, read_audio, run_commands))
    sys.exit(bool(findings.problems))


if __name__ == "__main__":
    run_script(main)

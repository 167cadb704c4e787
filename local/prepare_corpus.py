#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farfield.cli.script import run_script


def main(
    corpus_dir: Annotated[Path, Argument(help="a Kaldi data folder, Lhotse manifests, or audio with STM files")],
    out_dir: Path,
    split: Annotated[str, Option(help="auto, meeting, speaker, segment or test")] = "auto",
    text: Annotated[str, Option(help="words, characters or verbatim")] = "words",
    speakers: Annotated[str, Option(help="a name is one speaker in the whole 'corpus', or in a 'recording'")] = "auto",
    run_commands: Annotated[bool, Option("--run-commands", help="run commands that cannot be read otherwise")] = False,
) -> None:
    """Write the manifests that the steps read, from a corpus that is not in AMI's layout."""
    from farfield.corpus.own.importer import ImportSettings, import_corpus
    from farfield.corpus.summary import corpus_tables
    from farfield.files import protect
    from farfield.jobs.outputs import atomic_dir
    from farfield.settings import parse_settings

    options = {"split": split, "text": text, "speakers": speakers, "run_commands": run_commands}
    settings = parse_settings(ImportSettings, options, "options")
    protect([corpus_dir], out_dir)
    with atomic_dir(out_dir) as temporary:
        summary = import_corpus(corpus_dir, settings, temporary, final_dir=out_dir)
    print(corpus_tables(summary))


if __name__ == "__main__":
    run_script(main)

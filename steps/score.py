#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.script import run_script


def main(
    test_manifest: Path,
    decode_dir: Path,
    out: Path,
    convention: Annotated[str, typer.Option(metavar="NAME", help="verbatim, kaldi, whisper or cer.")] = "verbatim",
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Say in every result that the audio is simulated.")
    ] = False,
) -> None:
    """Score the decode in DECODE_DIR against TEST_MANIFEST, and write wer.csv, RESULTS.md and report.html to OUT."""
    from farfield.jobs.outputs import atomic_dir
    from farfield.score.report.results import write_results
    from farfield.score.report.terminal import print_summary
    from farfield.score.study import lone_decode, scoring_under

    study = lone_decode(test_manifest, decode_dir, simulated, scoring_under(convention))
    with atomic_dir(out) as folder:
        write_results(study, folder)
    print_summary(out)


if __name__ == "__main__":
    run_script(main)

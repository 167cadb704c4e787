"""`farfield score`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.options import ForceOption
from farfield.cli.outputs import writing
from farfield.errors import InputError

log = logging.getLogger(__name__)


def score(
    ref: Annotated[Path, typer.Option(metavar="FILE", help="Reference: Kaldi text, STM, CTM, SegLST or RTTM.")],
    hyp: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE", help="One system's hypotheses; repeat it to compare. Kaldi text goes only with Kaldi text."
        ),
    ],
    classes: Annotated[Path | None, typer.Option(metavar="UTT2CLASS", help="Also score each class.")] = None,
    speakers: Annotated[Path | None, typer.Option(metavar="UTT2SPK", help="Add 95 % intervals by speaker.")] = None,
    convention: Annotated[
        str, typer.Option(metavar="NAME", help="verbatim, kaldi, whisper, or cer to count characters.")
    ] = "verbatim",
    as_written: Annotated[bool, typer.Option("--as-written", help="Count punctuation and noise tags.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: by class, for each system if several.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write the report's page.")] = None,
    force: ForceOption = False,
) -> None:
    """WER, and cpWER, tcpWER, ORC-WER and DER where the files allow. What has no hypothesis counts as deleted."""
    from farfield.files import atomic_file
    from farfield.score.files.transcripts import score_files
    from farfield.score.report.terminal import print_classes, print_sets
    from farfield.score.study import scoring_under

    if report and (report.is_dir() or report.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"{report}: the report is one page; name a file that ends in .html")
    with writing([report] if report else [], [ref, hyp, classes, speakers], "score", force):
        scores = score_files(ref, hyp, scoring_under(convention), classes, speakers, as_written)
        if as_json:
            print(json.dumps(scores.as_json(), indent=2))
        elif len(hyp) == 1:
            print_classes(scores.results(0))
        else:
            from farfield.score.report.of_files import terminal_tables

            print_sets(terminal_tables(ref, scores))
        if report:
            from farfield.score.report.of_files import render_page

            with atomic_file(report) as temporary:
                temporary.write_text(render_page(ref, scores), encoding="utf-8")
            log.info("Report: %s", report)

"""`farfield score`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def score(
    ref: Annotated[Path, typer.Option(metavar="FILE", help="Reference: Kaldi text, STM, CTM, SegLST or RTTM.")],
    hyp: Annotated[Path, typer.Option(metavar="FILE", help="Hypotheses; Kaldi text goes only with Kaldi text.")],
    classes: Annotated[Path | None, typer.Option(metavar="UTT2CLASS", help="Also score each class.")] = None,
    speakers: Annotated[Path | None, typer.Option(metavar="UTT2SPK", help="Add 95 % intervals by speaker.")] = None,
    convention: Annotated[
        str, typer.Option(metavar="NAME", help="verbatim, kaldi, whisper, or cer to count characters.")
    ] = "verbatim",
    as_written: Annotated[bool, typer.Option("--as-written", help="Count punctuation and noise tags.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, keyed by class.")] = False,
) -> None:
    """WER, and cpWER, tcpWER, ORC-WER and DER where the files allow. What has no hypothesis counts as deleted."""
    from farfield.score.files.transcripts import score_transcripts
    from farfield.score.report.terminal import print_classes
    from farfield.score.study import scoring_under

    results = score_transcripts(ref, hyp, scoring_under(convention), classes, speakers, as_written)
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        print_classes(results)

#!/usr/bin/env python3
"""`farfield score` beside meeteval, dscore and sclite, on the example files in their repositories."""

import logging
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import meeteval
import typer

from farfield.cli.script import run_script
from farfield.score.files.transcripts import score_files
from farfield.score.study import ScoringSettings

Line = tuple[str, str, float, float]  # the files, the measure, our figure and the peer's
Checkout = Annotated[Path | None, typer.Option(metavar="DIR", help="A checkout of that project.")]

MEETEVAL_PAIRS = (
    ("ref.stm", "hyp.stm"),
    ("refA.stm", "hypA.stm"),
    ("refB.stm", "hypB.stm"),
    ("ref_siso.stm", "hyp_siso.stm"),
    ("ref.seglst.json", "hyp.seglst.json"),
)
SCLITE_PAIRS = (
    *(("lvc_ref.stm", f"lvc_hyp{ending}.ctm") for ending in ("", "c")),
    ("lvc_refe.stm", "lvc_hyp.ctm"),
    ("lvc_refm.stm", "lvc_hypm.ctm"),
    ("lvc_refr.stm", "lvc_hypr.ctm"),
    ("tima_ref.ctm", "tima_hyp.ctm"),
    ("test.cantonese.stm", "test.cantonese.ctm"),
    *(
        ("stm2ctm_missing.ref.stm", f"stm2ctm_missing.hyp{ending}.ctm")
        for ending in ("", "-missall", "-missfile1chanA")
    ),
)


def ours(reference: Path, hypothesis: Path) -> dict[str, Any]:
    return score_files(reference, [hypothesis], ScoringSettings(), as_written=True).results(0)["all"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout


def beside_meeteval(examples: Path) -> Iterator[Line]:
    for names in MEETEVAL_PAIRS:
        files = [examples / name for name in names]
        found = ours(*files)
        for measure, options in (("cpwer", {}), ("tcpwer", {"collar": 5}), ("orcwer", {})):
            theirs = meeteval.wer.combine_error_rates(getattr(meeteval.wer, measure)(*files, **options))
            yield " ".join(names), measure, found[measure], 100 * theirs.error_rate
    files = [examples / "text_ref", examples / "text_hyp"]
    theirs = meeteval.wer.combine_error_rates(meeteval.wer.sisower(*files))
    yield "text_ref text_hyp", "wer", ours(*files)["wer"], 100 * theirs.error_rate


def beside_dscore(dscore: Path) -> Line:
    reference, hypothesis = (dscore / "scorelib/tests" / name for name in ("ref.rttm", "sys.rttm"))
    table = output_of("python", dscore / "score.py", "-r", reference, "-s", hypothesis)
    theirs = float(re.search(r"\*\*\* OVERALL \*\*\* +(\S+)", table)[1])
    return f"{reference.name} {hypothesis.name}", "der", ours(reference, hypothesis)["der"], theirs


def beside_sclite(examples: Path) -> Iterator[Line]:
    for names in SCLITE_PAIRS:
        reference, hypothesis = (examples / name for name in names)
        files = ["-r", reference, reference.suffix[1:], "-h", hypothesis, "ctm"]
        forgiving = ["-D"] if reference.suffix == ".stm" else []  # of optional words, which we read in STM alone
        table = output_of("sclite", *files, *forgiving, "-e", "utf-8", "-o", "rsum", "stdout")
        words, _, *errors = map(
            int, re.search(r"\| *Sum *\| *\d+ +(\d+) *\| *(\d+) +(\d+) +(\d+) +(\d+)", table).groups()
        )
        found = ours(reference, hypothesis)
        yield " ".join(names), "words", found["words"], words
        yield " ".join(names), "errors", found["sub"] + found["del"] + found["ins"], sum(errors)
        yield " ".join(names), "wer", found["wer"], 100 * sum(errors) / words


def main(meeteval_dir: Checkout = None, dscore_dir: Checkout = None, sctk_dir: Checkout = None) -> None:
    """Print each figure beside the peer's. sclite must be on PATH."""
    logging.getLogger("meeteval").setLevel(logging.ERROR)
    lines: list[Line] = []
    if meeteval_dir:
        lines += beside_meeteval(meeteval_dir / "example_files")
    if dscore_dir:
        lines.append(beside_dscore(dscore_dir))
    if sctk_dir:
        lines += beside_sclite(sctk_dir / "src/sclite/testdata")
    for files, measure, our, their in lines:
        print(f"{'equal  ' if abs(our - their) < 0.0051 else 'DIFFERS'} {measure:7}{our:9.2f}{their:9.2f}  {files}")


if __name__ == "__main__":
    run_script(main)

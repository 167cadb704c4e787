#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from farfield.cli.script import run_script
from farfield.corpus.ami import parse_channels


def main(
    corpus_dir: Annotated[Path, Argument(help="AMI or a simulated corpus, in AMI's, Kaldi's or Lhotse's layout")],
    out_dir: Path,
    annotations: Annotated[Path | None, Option(help="a zip or folder, if not inside the corpus folder")] = None,
    array_channels: Annotated[str, Option(help="that a meeting must have, from 0; or 'none'")] = "0,1,2,3,4,5,6,7",
    headsets: Annotated[bool, Option(help="whether a meeting must have them")] = True,
    strict_head_gestures: Annotated[bool, Option(help="take H+ and H- from annotated gestures alone")] = False,
    paper_meetings: Annotated[bool, Option(help="keep five-speaker meetings out of NE, OE, NR and OR")] = True,
    speakers: Annotated[
        Literal["corpus", "recording"], Option(help="within which a person is normalised and adapted to as one")
    ] = "recording",
) -> None:
    """Write Lhotse manifests with movement classes and overlap, and count the corpus's faults."""
    from farfield.corpus.prepare import PrepareSettings, prepare_corpus
    from farfield.corpus.summary import corpus_tables
    from farfield.jobs.outputs import atomic_dir

    settings = PrepareSettings(
        array_channels=parse_channels(array_channels),
        headsets=headsets,
        strict_head_gestures=strict_head_gestures,
        paper_meetings=paper_meetings,
        speakers=speakers,
    )
    with atomic_dir(out_dir) as temporary:
        summary = prepare_corpus(corpus_dir, annotations, settings, temporary)
    print(corpus_tables(summary))


if __name__ == "__main__":
    run_script(main)

#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farfield.cli.script import run_script


def main(
    annotations: Annotated[Path, Argument(help="AMI's manual annotations, as a zip or a folder")],
    out_dir: Path,
    sets: Annotated[str, Option(help="names with commas between them")] = "NE,OE,NR,OR,official",
    hours: Annotated[float, Option(help="of each drawn test set")] = 6.0,
    dev_hours: float = 0.5,
    seed: int = 0,
    share_training: Annotated[bool, Option(help="give NE, OE, NR and OR one training part")] = False,
    strict_head_gestures: Annotated[bool, Option(help="take H+ and H- from annotated gestures alone")] = False,
    paper_meetings: Annotated[bool, Option(help="keep five-speaker meetings out of NE, OE, NR and OR")] = True,
) -> None:
    """Write OUT_DIR/<set>/{train,dev,test}.jsonl.gz and print the hours by class. Needs no audio."""
    from farfield.corpus.prepare import PrepareSettings
    from farfield.corpus.sets import SetSettings, make_sets_from_annotations
    from farfield.corpus.summary import corpus_tables, set_tables
    from farfield.jobs.outputs import atomic_dir
    from farfield.settings import parse_settings

    preparation = PrepareSettings(strict_head_gestures=strict_head_gestures, paper_meetings=paper_meetings)
    names = sets.replace(",", " ").split()
    given = {"names": names, "hours": hours, "dev_hours": dev_hours, "seed": seed, "share_training": share_training}
    settings = parse_settings(SetSettings, given, "options")
    with atomic_dir(out_dir) as temporary:
        corpus, drawn = make_sets_from_annotations(annotations, preparation, settings, temporary)
    print(corpus_tables(corpus), set_tables(drawn), sep="\n\n")


if __name__ == "__main__":
    run_script(main)

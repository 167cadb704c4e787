#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farfield.cli.script import run_script
from farfield.corpus.ami import BASE_URL, parse_channels


def main(
    out_dir: Annotated[Path, Argument(help="the corpus folder; what it already holds is not fetched again")],
    meetings: Annotated[str, Option(help="ids with commas between them [default: all]", show_default=False)] = "",
    array_channels: Annotated[str, Option(help="counted from 0; 'none' for no array")] = "0,1,2,3,4,5,6,7",
    headsets: bool = True,
    annotations: Annotated[Path | None, Option(help="a zip or folder to use in place of downloading them")] = None,
    base_url: str = BASE_URL,
    dry_run: Annotated[bool, Option("--dry-run", help="only say how much is left to fetch")] = False,
) -> None:
    """Download AMI's annotations and audio (CC BY 4.0; about 140 GB in all). Run it again to resume."""
    from farfield.corpus.download import download_ami, plan_download

    names, channels = meetings.replace(",", " ").split() or None, parse_channels(array_channels)
    if dry_run:
        print(f"about {plan_download(names, channels, headsets, out_dir, annotations).size / 1e9:.2f} GB to fetch")
    else:
        download_ami(out_dir, names, channels, headsets, base_url, annotations)


if __name__ == "__main__":
    run_script(main)

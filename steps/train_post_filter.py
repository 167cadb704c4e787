#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Option

from farfield.cli.script import run_script


def main(
    out_dir: Path,
    speech: Annotated[
        Path | None, Option(metavar="DIR", help="LibriSpeech or a Kaldi folder [default: synthetic voices]")
    ] = None,
    responses: Annotated[
        Path | None, Option(metavar="DIR", help="measured responses, for one meeting in four [default: none]")
    ] = None,
    conf: Annotated[str, Option(help="a name in conf/post_filter, or a YAML file")] = "default",
) -> None:
    """Train a post-filter in simulated meetings, for the setting `network` of the front-end `tracked`."""
    from farfield.frontend.post_filter_training import PostFilterSettings, train_post_filter
    from farfield.jobs.outputs import atomic_dir
    from farfield.settings import find_conf, load_settings

    settings = load_settings(PostFilterSettings, find_conf("post_filter", conf))
    with atomic_dir(out_dir) as temporary:
        train_post_filter(settings, speech, responses, temporary)


if __name__ == "__main__":
    run_script(main)

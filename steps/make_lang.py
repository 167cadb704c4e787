#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

import typer

from farfield.cli.script import run_script


def main(
    train: Annotated[Path, typer.Argument(help="supervision manifest to learn from")],
    dev: Annotated[Path, typer.Argument(help="supervision manifest to tune and measure on")],
    out_dir: Path,
    conf: Annotated[Path | None, typer.Option(help="YAML settings; see docs/models.md")] = None,
) -> None:
    """Make the lexicon and the n-gram language model."""
    from farfield.jobs.outputs import atomic_dir
    from farfield.lang.prepare import make_lang
    from farfield.lang.settings import LangSettings
    from farfield.settings import load_settings

    settings = load_settings(LangSettings, conf) if conf else LangSettings()
    with atomic_dir(out_dir) as temporary:
        make_lang(train, dev, settings, temporary)


if __name__ == "__main__":
    run_script(main)

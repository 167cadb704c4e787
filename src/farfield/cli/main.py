"""The installed `farfield` command."""

from importlib.metadata import version
from typing import Annotated

import typer

from farfield.cli.compare import compare
from farfield.cli.diarize import diarize
from farfield.cli.enhance import enhance
from farfield.cli.init import init
from farfield.cli.localize import localize
from farfield.cli.score import score
from farfield.cli.script import Command, new_app, run_app
from farfield.cli.transcribe import transcribe

app = new_app()
for command in (init, enhance, diarize, transcribe, localize, score, compare):
    app.command(cls=Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"farfield {version('farfield')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="show the version")
    ] = False,
) -> None:
    """Speech recognition with distant microphone arrays."""


def main() -> None:
    run_app(app, "farfield")


if __name__ == "__main__":
    main()

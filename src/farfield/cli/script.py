"""What every command and script shares: `--help`, logging and short error messages."""

import logging
import os
import sys
from collections.abc import Callable

import typer

from farfield.errors import InputError


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_app(app: typer.Typer, name: str | None = None) -> None:
    # Work is spread over jobs and threads of our own; a threaded BLAS would fight them and vary the order of sums.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    logging.basicConfig(format="%(message)s")
    logging.getLogger("farfield").setLevel(logging.INFO)
    try:
        app(prog_name=name)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


def run_script(main: Callable[..., None]) -> None:
    """Run a function as a script: its parameters are the arguments and its docstring is the help."""
    app = new_app()
    app.command()(main)
    run_app(app)

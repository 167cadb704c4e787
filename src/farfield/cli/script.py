"""What every command and script shares: `--help`, logging and short error messages."""

import atexit
import copy
import gc
import logging
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import typer
from typer.core import TyperCommand

from farfield.cli.outputs import guard_output
from farfield.errors import InputError
from farfield.jobs.threads import LIBRARY_THREADS


class _Stopped(BaseException):
    pass


class Command(TyperCommand):
    """Refuses two values for an option that takes one, of which the parser would keep the last in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        single = {one.name: one for one in self.params if getattr(one, "is_flag", True) is False and not one.multiple}
        counting = copy.copy(self)
        counting.params = [copy.copy(one) for one in self.params]
        for one in counting.params:
            one.multiple = one.multiple or one.name in single
        for name, values in counting.make_parser(ctx).parse_args(list(args))[0].items():
            if name in single and len(given := list(dict.fromkeys(values))) > 1:
                ctx.fail(f"{single[name].opts[-1]} takes one value, but is given {' and '.join(map(repr, given))}")
        return super().parse_args(ctx, args)


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _stop(number: int, _: object) -> None:
    """Unwind, so that jobs are stopped and temporary files removed."""
    raise _Stopped(number)


def run_app(app: typer.Typer, name: str | None = None) -> None:
    # Work is spread over jobs and threads of our own; a threaded BLAS would fight them and vary the order of sums.
    for variable in LIBRARY_THREADS:
        os.environ[variable] = "1"
    # Importing numba makes many objects and no garbage; collecting among them costs 0.4 s, most of it at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("farfield").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    try:
        app(prog_name=name)
    except (InputError, OSError) as error:
        # It may quote a user's file, whose control codes are not for the terminal.
        sys.exit("error: " + re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], str(error)))
    except MemoryError as error:
        sys.exit(f"error: out of memory. {error}")
    except _Stopped as stopped:
        number = signal.Signals(stopped.args[0])
        with suppress(OSError):  # the terminal may be gone
            print(f"stopped by {number.name}; only unfinished work is lost", file=sys.stderr)
            sys.stdout.flush()
        # Dying of the signal, unlike exiting, also ends a shell's loop around this command.
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def run_script(main: Callable[..., None]) -> None:
    """Run a function as a script: its parameters are the arguments and its docstring is the help."""
    app = new_app()
    app.command(cls=Command)(guard_output(main))
    run_app(app)

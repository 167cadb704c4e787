"""The options of `egs/hearing_aid/run.sh`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from farfield.cli.stages import run_recipe

if TYPE_CHECKING:
    from farfield.jobs.stages import Request

STAGES = ("speech", "responses", "paper", "better", "test", "report")


def study(
    request: Request,
    speech: Annotated[
        Path | None, Option(metavar="DIR", help="LibriSpeech, TIMIT or a Kaldi folder [default: synthetic voices]")
    ] = None,
    responses: Annotated[
        Path | None, Option(metavar="DIR|FILE", help="the Kayser database or a SOFA file [default: a rigid sphere]")
    ] = None,
    room: Annotated[
        Path | None, Option(metavar="DIR|FILE", help="also test in a room: the Kayser database's Office I, or SOFA")
    ] = None,
) -> None:
    """Train and test localisers for hearing aids, up to tables and figures. Only what is out of date is made."""
    from farfield.hearing_aid.plan import StudySources, run_study

    given = {"speech": speech, "responses": responses, "room": room}
    run_study(request, StudySources(**{name: path.resolve() for name, path in given.items() if path}))


if __name__ == "__main__":
    run_recipe(study, default_conf="sphere", planned=STAGES)

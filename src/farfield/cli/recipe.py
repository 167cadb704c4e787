"""The options of `run.sh`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from farfield.cli.stages import run_recipe

if TYPE_CHECKING:
    from farfield.jobs.stages import Request

STAGES = ("corpus", "sets", "lang", "frontends", "features", "gmm", "sat", "neural", "decode", "score")


def recipe(
    request: Request,
    frontend: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help="run the experiment's models on this front-end, and add its rows; repeatable"),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE|DIR|module:Class",
            help="run this model on the experiment's front-ends, and add its rows; repeatable",
        ),
    ] = None,
    corpus: Annotated[
        Path | None, Option(metavar="DIR", help="a Kaldi data folder, Lhotse manifests, audio with STM files, or AMI")
    ] = None,
    annotations: Annotated[
        Path | None, Option(metavar="ZIP|DIR", help="AMI's annotations; a simulated corpus replays them")
    ] = None,
    speech: Annotated[
        Path | None, Option(metavar="DIR", help="recorded speech to simulate from: LibriSpeech or a Kaldi folder")
    ] = None,
    responses: Annotated[
        Path | None, Option(metavar="DIR", help="measured room responses to simulate through, not computed rooms")
    ] = None,
) -> None:
    """Run an experiment from array recordings to WER tables. Only what is missing or out of date is made.

    Without --conf the experiment is `demo`. For a --corpus that is not in AMI's layout it is `own`, or with a
    pretrained --model it is `room`, which compares all front-ends that suit the recordings.
    """
    from farfield.experiment.run import run_stages
    from farfield.experiment.source import default_experiment
    from farfield.experiment.state import Sources

    given = {"corpus": corpus, "annotations": annotations, "speech": speech, "responses": responses}
    sources = Sources(**{name: path.resolve() for name, path in given.items() if path})
    conf = request.conf or default_experiment(sources, model or [])
    run_stages(replace(request, conf=conf), frontend or [], model or [], sources)


if __name__ == "__main__":
    run_recipe(recipe, default_conf="", planned=STAGES)

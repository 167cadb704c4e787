"""The stages that a `run.sh` lists, checked against those that its recipe plans."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from farfield.errors import InputError


class Stage(NamedTuple):
    number: float
    name: str
    title: str
    command: str = ""  # of a user's own stage, as it is shown
    script: str = ""  # that runs the command in bash, with the variables and functions of run.sh

    def __str__(self) -> str:
        return f"Stage {self.number:g}, {self.title}"


def _check_stage(stage: Stage, planned: Sequence[str]) -> None:
    where = f"run.sh: stage {stage.number:g} {stage.name}"
    if stage.script and stage.name in planned:
        raise InputError(
            f"{where}: is one of the recipe's and takes no command; put a title of several words in quotes, "
            "or give your command a stage and a name of its own"
        )
    if not stage.script and stage.name not in planned:
        raise InputError(
            f'{where}: has no command after its "title", and is none of the recipe\'s stages ({", ".join(planned)}). '
            "If it has one, utils/stages.sh is outdated: run 'farfield init' on this folder"
        )


def _check_order(stages: Sequence[Stage], planned: Sequence[str]) -> None:
    names = [stage.name for stage in stages]
    if len(set(names)) < len(names):
        raise InputError(f"run.sh: two stages are named '{max(names, key=names.count)}'; delete or rename one")
    for one, following in pairwise(stage for stage in stages if not stage.script):
        if planned.index(one.name) > planned.index(following.name):
            raise InputError(
                f"run.sh: stage {one.name} stands before {following.name}, but the recipe's stages build on each "
                f"other in this order: {', '.join(planned)}"
            )
    for one, following in pairwise(stages):
        if one.number >= following.number:
            raise InputError(
                f"run.sh: stage {following.number:g} {following.name} follows stage {one.number:g} {one.name}; "
                "the numbers must rise, and may have decimals"
            )


def read_stages(lines: Sequence[str], commands: Sequence[str], planned: Sequence[str]) -> list[Stage]:
    """What `utils/stages.sh` passes on: `lines` of 'NUMBER NAME TITLE', and name, command and script of each own stage.

    The commands after `run_stages` come without a name. `planned` names the recipe's stages, in order.
    """
    own = {name: texts for name, *texts in zip(commands[::3], commands[1::3], commands[2::3], strict=True)}
    stages = []
    for line in lines:
        try:
            number, name, title = line.split(" ", 2)
            stages.append(Stage(float(number), name, title, *own.get(name, ())))
        except ValueError:
            raise InputError(f'run.sh: expected stage NUMBER NAME "title", not: stage {line}') from None
    if "" in own:
        stages.append(
            Stage(math.floor(stages[-1].number) + 1, "after_run_stages", "the commands after run_stages", *own[""])
        )
    for stage in stages:
        _check_stage(stage, planned)
    _check_order(stages, planned)
    return stages

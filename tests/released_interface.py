"""Describes the commands, scripts and conf files of the farfield that Python finds.

With a release's `src` on PYTHONPATH, it prints the record that tests/released/ keeps of that release.
"""

import json
import runpy
from unittest import mock

import typer

from farfield.cli import main, script, stages
from farfield.settings import RECIPE_DIR

_RECIPES = {"run.sh": "recipe", "egs/hearing_aid/run.sh": "hearing_aid"}


def _parameters(command):
    """Each option's spellings, and `#1`, `#2`... for the arguments, with the words that say what it takes."""
    found, place = {}, 0
    for one in command.params:
        traits = [trait for trait in ("required", "is_flag") if getattr(one, trait, False)]
        traits += ["repeats"] * (one.multiple or one.nargs == -1)
        place += one.param_type_name == "argument"
        names = [f"#{place}"] if one.param_type_name == "argument" else [*one.opts, *one.secondary_opts]
        found |= dict.fromkeys(names, " ".join(traits))
    return found


def _command_of(path):
    with mock.patch.object(script, "run_app") as run_app, mock.patch.object(stages, "run_app", run_app):
        runpy.run_path(str(path), run_name="__main__")
    return typer.main.get_command(run_app.call_args.args[0])


def commands():
    found = {f"farfield {name}": one for name, one in typer.main.get_command(main.app).commands.items()}
    for name, module in _RECIPES.items():
        found[name] = _command_of(RECIPE_DIR / f"src/farfield/cli/{module}.py")
    for path in sorted(path for folder in ("local", "steps", "utils") for path in (RECIPE_DIR / folder).glob("*.py")):
        found[str(path.relative_to(RECIPE_DIR))] = _command_of(path)
    return found


def interface():
    files = [
        *RECIPE_DIR.glob("conf/**/*.yaml"),
        *RECIPE_DIR.glob("egs/*/conf/*.yaml"),
        *RECIPE_DIR.glob("egs/*/run.sh"),
    ]
    described = {name: _parameters(command) for name, command in commands().items()}
    return described | {"files": sorted(str(path.relative_to(RECIPE_DIR)) for path in files)}


if __name__ == "__main__":
    print("{" + ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in interface().items()) + "}")

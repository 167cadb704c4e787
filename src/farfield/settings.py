"""YAML settings files, checked against pydantic models before any work starts."""

import difflib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from farfield.errors import InputError
from farfield.files import read_text

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000  # counting every use of an alias in full
MAX_YAML_DEPTH = 32
NAME_FORM = r"\w[\w+-]*"  # of a front-end, a model or the like, which also names folders
_TOO_LARGE = f"a settings file may hold {MAX_YAML_VALUES:,} values at most, nested {MAX_YAML_DEPTH} deep"
_PACKAGE = Path(__file__).parent
# A wheel carries the recipe's files inside the package; a checkout has them at its root.
RECIPE_DIR = _PACKAGE / "recipe" if (_PACKAGE / "recipe").is_dir() else _PACKAGE.parents[1]


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest valid name, or else all of them."""
    valid = sorted(choices)
    nearest = difflib.get_close_matches(name.lower(), {choice.lower() for choice in valid}, n=1)
    if nearest:
        return f"did you mean '{next(choice for choice in valid if choice.lower() == nearest[0])}'?"
    return f"choose from {', '.join(valid)}"


class Settings(BaseModel):
    """Base of every settings model: frozen, and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = {field.alias or name for name, field in cls.model_fields.items()}
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'; {suggest(str(key), known)}")
        return given


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        """A few lines of aliases can stand for billions of values, or for themselves."""
        pending, count = [(node, 1)], 1
        while pending:
            one, depth = pending.pop()
            if isinstance(one, yaml.CollectionNode):
                parts = (
                    [part for pair in one.value for part in pair] if isinstance(one, yaml.MappingNode) else one.value
                )
                if (count := count + len(parts)) > MAX_YAML_VALUES or depth > MAX_YAML_DEPTH:
                    raise yaml.YAMLError(_TOO_LARGE)
                pending += [(part, depth + 1) for part in parts]
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps the last of two equal keys, which would drop a setting in silence."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path}: a settings file may have {MAX_YAML_BYTES:,} bytes at most")
    text = read_text(path)
    try:
        content = yaml.load(text.expandtabs(4).replace("\N{NO-BREAK SPACE}", " "), _Loader) or {}
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; the file has tabs, so check that lines are indented alike" if "\t" in text else ""
        raise InputError(f"{path}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:  # the latter for a date that does not exist
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_LARGE}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form 'key: value'")
    return content


def parse_settings[Model: BaseModel](model: type[Model], content: Any, origin: Path | str) -> Model:
    """Validate `content`; an error names `origin` and each faulty key."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "literal_error" and (names := re.findall("'(.*?)'", problem["ctx"]["expected"])):
                message = f"unknown value {problem['input']!r}; {suggest(str(problem['input']), names)}"
            elif isinstance(problem["input"], str | int | float):
                message += f" (got {problem['input']!r})"
            problems.append(f"{origin}: {key}: {message}" if key else f"{origin}: {message}")
        raise InputError("\n".join(problems)) from None


def load_settings[Model: BaseModel](model: type[Model], path: Path) -> Model:
    return parse_settings(model, read_yaml(path), path)


def recipe_roots() -> tuple[Path, ...]:
    """Where conf files lie, the strongest last: in the package, beside `path.sh`, and in the current folder."""
    return RECIPE_DIR, Path(os.environ.get("FARFIELD_ROOT", RECIPE_DIR)), Path()


def conf_names(kind: str, folder: str = "") -> dict[str, Path]:
    return {path.stem: path for root in recipe_roots() for path in (root / (folder or f"conf/{kind}")).glob("*.yaml")}


def find_conf(kind: str, name: str, folder: str = "") -> Path:
    """The file that `name` means: a YAML path, else one in `folder` (`conf/<kind>`) under one of `recipe_roots`."""
    folder = folder or f"conf/{kind}"
    if name.lower().endswith((".yaml", ".yml")):
        if not Path(name).is_file():
            raise InputError(f"{name}: no such {kind} file")
        return Path(name)
    if name not in (known := conf_names(kind, folder)):
        raise InputError(f"no {kind} named '{name}' in {folder}; {suggest(name, known)}")
    return known[name]


class Confs[Model: BaseModel]:
    """Conf files of one kind, under the names that they have in tables and folders."""

    def __init__(self, kind: str, load: Callable[[str], Model]) -> None:
        self._kind, self._load = kind, load
        self._loaded: dict[str, Model] = {}
        self._given: dict[str, str] = {}

    def _find(self, given: str) -> tuple[str, Model]:
        path = find_conf(self._kind, given)
        return path.stem, self._load(str(path))

    def add(self, given: str) -> str:
        """The name under which a name or a file is known from now on."""
        if given in self._loaded:
            return given
        name, settings = self._find(given)
        if not re.fullmatch(NAME_FORM, name):
            raise InputError(f"{given}: the name of a {self._kind} may have only letters, digits, _, + and -")
        return self.put(name, settings, given)

    def put(self, name: str, settings: Model, given: str) -> str:
        """Add settings that have no file of their own. `given` tells the user where they stand."""
        if self._loaded.setdefault(name, settings) != settings:
            raise InputError(
                f"{given}: differs from {self._given[name]}, but both would be called '{name}'; rename one"
            )
        self._given[name] = given
        return name

    def __getitem__(self, name: str) -> Model:
        return self._loaded[self.add(name)]


def load_by_method(name_or_file: str, kinds: Iterable[type[BaseModel]]) -> Any:
    """A file in `conf/model`, as the one of `kinds` that has its `method`."""
    content = read_yaml(path := find_conf("model", name_or_file))
    known = {method: kind for kind in kinds for method in get_args(kind.model_fields["method"].annotation)}
    if (method := str(content.get("method"))) not in known:
        raise InputError(f"{path}: method: '{method}' is not a kind of model for this step; {suggest(method, known)}")
    return parse_settings(known[method], content, path)

"""Finding a user's own class, and the files that it rests on, so that an edit to one of them redoes its jobs."""

import ast
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from farfield.settings import suggest


def find_class[Plugin](name: str, known: Mapping[str, str], base: type[Plugin], kind: str) -> type[Plugin]:
    """One of farfield's `known` classes by its name, or a user's by `module:Class`."""
    module, _, attribute = known.get(name, name).replace(":", ".").rpartition(".")
    if not module:
        raise ValueError(f"no {kind} named '{name}'; {suggest(name, known)} (name your own as module:Class)")
    # Installed commands do not search the working folder, which is where a recipe's own modules are.
    if name not in known and (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"cannot load {kind} '{name}': {error}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"'{name}' is not a subclass of {base.__module__}.{base.__name__}")
    return found


def files_behind(plugin: object, base: type, reads: Iterable[Path]) -> list[Path]:
    """The source files of a user's subclass of `base` with all that they import, and the files that it `reads`."""
    modules = {one.__module__ for one in type(plugin).__mro__ if issubclass(one, base)}
    return sorted({*files_under(map(Path, reads)), *(path for module in modules for path in source_files(module))})


def _specs(name: str) -> Iterator[ModuleSpec]:
    """The specs of a dotted name's packages and module, as far as they exist. Nothing is imported."""
    first, *others = name.split(".")
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(first)
        while spec:
            yield spec
            if not (others and spec.submodule_search_locations):
                return
            part = others.pop(0)
            # By its last part alone, as a namespace package would look for its parent among the imported modules.
            spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))


def _imports(source: Path, package: str) -> Iterator[str]:
    """Every name that a file may import, also inside its functions."""
    with suppress(SyntaxError, ValueError):  # importing it will tell the user
        for node in ast.walk(ast.parse(source.read_bytes())):
            match node:
                case ast.Import():
                    yield from (alias.name for alias in node.names)
                case ast.ImportFrom():
                    with suppress(ImportError):
                        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                        yield from (f"{base}.{alias.name}" for alias in node.names)
                case ast.Call(
                    func=ast.Attribute(attr="import_module") | ast.Name(id="import_module" | "__import__"),
                    args=[ast.Constant(value=str(name)), *_],
                ):
                    yield name


@cache
def source_files(module: str) -> frozenset[Path]:
    """A module's file, and those of all that it imports but for farfield and other installed libraries."""
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    own_package, waiting = module.partition(".")[0], [module]
    found: set[Path] = set()
    while waiting:
        parts = waiting.pop().split(".")
        if parts[0] == "farfield" or parts[0] in sys.builtin_module_names:
            continue
        for depth, spec in enumerate(_specs(".".join(parts))):
            if not (spec.has_location and spec.origin) or (path := Path(spec.origin)) in found:
                continue
            is_installed = "site-packages" in path.parts or any(map(path.is_relative_to, libraries))
            if (is_installed and parts[0] != own_package) or not path.is_file():
                break
            found.add(path)
            if path.suffix == ".py":
                waiting += _imports(path, ".".join(parts[: depth + bool(spec.submodule_search_locations)]))
    return frozenset(found)


def paths_in(settings: Any) -> Iterator[Path]:
    """The settings that are paths that exist, or texts that name a file."""
    if isinstance(settings, Path | str):
        if (os.path.exists if isinstance(settings, Path) else os.path.isfile)(settings):
            yield Path(settings)
    elif isinstance(settings, BaseModel | Mapping):
        yield from paths_in(list(dict(settings).values()))
    elif isinstance(settings, list | tuple):
        for item in settings:
            yield from paths_in(item)


def files_under(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file itself, and for a folder all that is in it and not hidden or Python's cache."""
    seen: set[Path] = set()  # links may lead in a circle
    for path in paths:
        if not path.is_dir():
            yield path.absolute()
        for parent, folders, files in os.walk(path.absolute(), followlinks=True):
            if (real := Path(parent).resolve()) in seen:
                folders[:], files = [], []
            seen.add(real)
            folders[:] = sorted(name for name in folders if name[0] != "." and name != "__pycache__")
            yield from filter(Path.is_file, (Path(parent, name) for name in files if name[0] != "."))

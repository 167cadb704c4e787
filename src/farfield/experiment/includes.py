"""Experiment files that start from others."""

from pathlib import Path
from typing import Any

from farfield.errors import InputError
from farfield.settings import conf_names, read_yaml

_RIVALS = {"simulate": "download", "download": "simulate"}  # a corpus has one source, so a later one ends the earlier


def merged(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Later keys replace earlier ones, at any depth. A list is replaced whole."""
    result = {key: value for key, value in earlier.items() if later.get(_RIVALS.get(key, "")) is None}
    for key, value in later.items():
        before = result.get(key)
        result[key] = merged(before, value) if isinstance(before, dict) and isinstance(value, dict) else value
    return result


def _included(name: str, path: Path) -> Path:
    """A file beside `path`, or else an experiment of conf/experiment by its name."""
    beside = path.parent / name
    return beside if beside.is_file() else conf_names("experiment").get(name, beside)


def read_with_includes(path: Path, including: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The file on top of those that its `include` names. Their `systems` add up."""
    if path.resolve() in including:
        raise InputError(f"{path}: includes itself")
    own = read_yaml(path)
    names = own.pop("include", None) or []
    parts = [
        read_with_includes(_included(str(name), path), (*including, path.resolve()))
        for name in (names if isinstance(names, list) else [names])
    ]
    content: dict[str, Any] = {}
    for part in (*parts, own):
        earlier, later = content.get("systems"), part.get("systems")
        content = merged(content, part)
        if isinstance(earlier, list) and isinstance(later, list):
            content["systems"] = earlier + later
    return content

"""Which settings differ between two runs."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_GROUPS = ("frontend", "features", "model", "adaptation", "blocks")  # a setting's own name says enough within these


class SettingChange(NamedTuple):
    path: tuple[str, ...]
    old: Any
    new: Any


def _is_chain(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(block, dict) for block in value)


def _by_block(blocks: list[dict[str, Any]]) -> dict[str, Any]:
    """A chain's settings under each block's name; a second block of a kind has a number."""
    seen: Counter[str] = Counter()
    named = {}
    for name, settings in (item for block in blocks for item in block.items()):
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}{seen[name]}"] = settings
    return named


def setting_changes(
    old: Mapping[str, Any], new: Mapping[str, Any], path: tuple[str, ...] = ()
) -> Iterator[SettingChange]:
    """A setting that only one side has is no change: it came with a block, a kind of model or a release."""
    for key in (key for key in new if key in old and old[key] != new[key]):
        before, after, place = old[key], new[key], (*path, key)
        if key == "blocks" and _is_chain(before) and _is_chain(after):
            before, after = _by_block(before), _by_block(after)
            if list(before) != list(after):
                yield SettingChange(place, "+".join(before) or None, "+".join(after) or None)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from setting_changes(before, after, place)
        else:
            yield SettingChange(place, before, after)


def _shown(value: Any) -> str:
    return "none" if value in (None, "") else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _name(path: tuple[str, ...], in_full: bool) -> str:
    if path[0] in _GROUPS and not in_full:
        return path[-1]
    return ".".join([*(key for key in path[:-1] if key != "blocks"), path[-1]])


def describe(changes: list[SettingChange]) -> list[str]:
    """Such as "wiener false to true". A name that would mean two settings is given in full."""
    uses = Counter(change.path[-1] for change in changes)
    return [f"{_name(path, uses[path[-1]] > 1)} {_shown(old)} to {_shown(new)}" for path, old, new in changes]

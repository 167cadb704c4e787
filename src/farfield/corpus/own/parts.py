"""The part of a corpus that a folder's or a file's name stands for: `train_si284`, `dev-other`, `eval92`."""

import re
from collections.abc import Collection, Iterable

_EVAL = "eval"
_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("eval", "evaluation"), _EVAL),
    **dict.fromkeys(("test", "testing"), "test"),
}


def part_in(name: str) -> str | None:
    """The part that a name gives, by the last word that names one, as ESPnet's `train_dev` is its dev part."""
    words = reversed(re.findall(r"[^\W\d_]+", name.lower()))
    return next((_WORDS[word] for word in words if word in _WORDS), None)


def first_part(names: Iterable[str]) -> str | None:
    """The first of the names that stands for a part, fit to name a set."""
    return next((re.sub(r"[^\w-]+", "_", name.lower()).strip("_-") for name in names if part_in(name)), None)


def roles(names: Collection[str]) -> dict[str, str]:
    """Each part's role: `train`, `dev` or `test`. `eval` is test, but AliMeeting has `eval` and `test` and no dev."""
    parts = {name: part for name in names if (part := part_in(name))}
    evaluation = "dev" if "test" in names and "dev" not in parts.values() else "test"
    return {name: evaluation if part == _EVAL else part for name, part in parts.items()}

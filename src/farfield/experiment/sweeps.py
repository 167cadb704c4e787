"""Front-ends, models and features written inline, where a list in place of a setting stands for each value."""

import copy
import itertools
import json
import math
import re
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeAliasType, Union, get_args, get_origin

import xxhash
from pydantic import BaseModel

from farfield.errors import InputError
from farfield.experiment.includes import merged
from farfield.features.settings import FeatureSettings
from farfield.frontend.block import Block
from farfield.frontend.chain import BLOCKS, Frontend
from farfield.jobs.own_files import find_class
from farfield.recognisers.finding import parse_recogniser, recogniser_class
from farfield.settings import NAME_FORM, conf_names, find_conf, parse_settings, read_yaml

MAX_VARIANTS = 256
_MAX_NAME = 64  # characters; a folder's name may hold two of them and more

Content = dict[str, Any]
Given = str | Content  # a name or a file, or settings written inline


class Setting(NamedTuple):
    """One that a file or an entry gives."""

    place: tuple[str | int, ...]  # the keys and indices that lead to it
    name: str  # such as "wpe.taps"
    value: Any
    swept: bool


def _lists_taken(annotation: Any) -> float:
    """How deeply lists are nested in a value of this type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _lists_taken(annotation.__value__)
    if origin is Annotated:
        return _lists_taken(arguments[0])
    if origin in (Union, types.UnionType):
        return max(map(_lists_taken, arguments))
    kind = origin or annotation
    if kind is Any:
        return math.inf
    if isinstance(kind, type) and issubclass(kind, Iterable) and not issubclass(kind, str | Mapping | BaseModel):
        return 1 + max(map(_lists_taken, arguments), default=math.inf)
    return 0


def _lists_in(value: Any) -> int:
    return 1 + max(map(_lists_in, value), default=0) if isinstance(value, list) else 0


def _nested_model(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def _block_settings(entries: list[Any]) -> Iterator[Setting]:
    """A faulty entry is passed over here, and refused when the front-end is parsed."""
    names: list[str] = []
    for index, entry in enumerate(entries):
        name, settings = next(iter(entry.items())) if isinstance(entry, dict) and entry else (entry, None)
        names.append(short := str(name).rpartition(":")[2])
        label = short if names.count(short) == 1 else f"{short}{names.count(short)}"
        with suppress(ValueError):
            if isinstance(settings, dict):
                kind = find_class(str(name), BLOCKS, Block, "block")
                yield from _settings(settings, kind, ("blocks", index, name), f"{label}.")


def _settings(content: Content, model: type[BaseModel], place: tuple[Any, ...], prefix: str) -> Iterator[Setting]:
    annotations = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    for key, value in content.items():
        annotation = annotations.get(key, Any)
        is_chain = model is Frontend and key == "blocks" and isinstance(value, list)
        if is_chain and _lists_in(value) == 1:
            yield from _block_settings(value)
        elif isinstance(value, dict) and (inner := _nested_model(annotation)):
            yield from _settings(value, inner, (*place, key), f"{prefix}{key}.")
        else:
            yield Setting((*place, key), f"{prefix}{key}", value, _lists_in(value) > _lists_taken(annotation))


def _text(value: Any) -> str:
    """A value as part of a name."""
    if isinstance(value, list):
        return "+".join(map(_text, value)) or "none"
    if isinstance(value, dict):
        return "_".join(f"{key}_{_text(item)}" if item not in (None, {}) else str(key) for key, item in value.items())
    return re.sub(r"[^\w.+-]", "_", str(value).lower() if isinstance(value, bool | None) else str(value))


def _name(base: str, settings: list[Setting]) -> str:
    """Such as `wpe+delay_and_sum-taps=5`. A setting has its block's name only where another is called the same."""
    keys = [one.name.rpartition(".")[2] for one in settings]
    keys = [key if keys.count(key) == 1 else _text(one.name) for key, one in zip(keys, settings, strict=True)]
    parts = [f"{key}={_text(one.value)}" for key, one in zip(keys, settings, strict=True)]
    name = "-".join([base, *parts] if base else parts)
    if len(name) > _MAX_NAME:
        return f"{name[: _MAX_NAME - 9]}-{xxhash.xxh32_hexdigest(name.encode())}"
    return name


def _frontend_base(content: Content) -> str:
    blocks = content.get("blocks")
    entries = blocks if isinstance(blocks, list) and _lists_in(blocks) == 1 else []
    names = (next(iter(entry), "") if isinstance(entry, dict) else entry for entry in entries)
    return "+".join(_text(str(name).rpartition(":")[2]) for name in names)


class Kind(NamedTuple):
    """What can be written inline."""

    name: str  # its key in `systems`, and its folder in conf/
    model: Callable[[Content, str], type[BaseModel]]  # the class of such settings; the text is for messages
    parse: Callable[[str, Content, str], Any]  # takes its name first
    base: Callable[[Content], str]  # what it is called, if neither `name` nor `include` says


FRONTEND = Kind(
    "frontend",
    lambda *_: Frontend,
    lambda name, content, origin: parse_settings(Frontend, {"name": name, **content}, origin),
    _frontend_base,
)
FEATURES = Kind(
    "features",
    lambda *_: FeatureSettings,
    lambda name, content, origin: parse_settings(FeatureSettings, {"name": name, **content}, origin),
    lambda content: content["kind"] if isinstance(content.get("kind"), str) else "",
)
MODEL = Kind(
    "model",
    recogniser_class,
    lambda _, content, origin: parse_recogniser(content, origin),
    lambda content: _text(str(content.get("method", "pretrained")).rpartition(":")[2]),
)


@dataclass(frozen=True)
class Variant:
    """Settings with one value in place of each list."""

    family: str  # the same for the variants of one entry
    base: str
    content: Content
    swept: list[Setting]
    written: list[Setting]  # all that the entry itself gives, unless it gives a name too
    origin: str

    @property
    def values(self) -> dict[str, Any]:
        return {one.name: one.value for one in self.swept}


def _with_values(content: Content, settings: Iterable[Setting]) -> Content:
    changed = json.loads(json.dumps(content, default=str))  # a copy in which no part is another, as YAML's aliases are
    for (*above, key), _, value, _ in settings:
        holder = changed
        for step in above:
            holder = holder[step]
        holder[key] = copy.deepcopy(value)
    return dict(changed)


def _combinations(axes: list[Setting], origin: str) -> Iterator[list[Setting]]:
    for axis in axes:
        if not axis.value:
            raise InputError(f"{origin}: {axis.name}: an empty list leaves nothing to run")
    if (count := math.prod(len(axis.value) for axis in axes)) > MAX_VARIANTS:
        raise InputError(f"{origin}: its lists make {count:,} combinations; the limit is {MAX_VARIANTS}")
    for values in itertools.product(*(axis.value for axis in axes)):
        yield [axis._replace(value=value) for axis, value in zip(axes, values, strict=True)]


def _inline(kind: Kind, given: Content, origin: str) -> list[Variant]:
    own = {key: value for key, value in given.items() if key not in ("name", "include")}
    path = find_conf(kind.name, str(given["include"])) if "include" in given else None
    content = merged(read_yaml(path), own) if path else own
    content = {key: value for key, value in content.items() if key != "name"}
    base = str(given.get("name") or (path.stem if path else kind.base(content)))
    if base and not re.fullmatch(NAME_FORM, base):
        raise InputError(f"{origin}: name: '{base}' may have only letters, digits, _, + and -")
    settings = list(_settings(content, kind.model(content, origin), (), ""))
    fixed = [one for one in settings if not one.swept and one.place[0] in own and "name" not in given]
    family = json.dumps([kind.name, base, content], default=str)
    return [
        Variant(family, base, _with_values(content, chosen), chosen, [*chosen, *fixed], origin)
        for chosen in _combinations([one for one in settings if one.swept], origin)
    ]


def variants_of(kind: Kind, given: Given) -> list[Variant]:
    """None for a name or a file without lists, which is loaded as it is."""
    if isinstance(given, dict):
        return _inline(kind, given, f"{kind.name} {json.dumps(given, default=str, ensure_ascii=False)}")
    if given not in conf_names(kind.name) and not (given.lower().endswith((".yaml", ".yml")) and Path(given).is_file()):
        return []
    content = read_yaml(path := find_conf(kind.name, given))
    if not any(one.swept for one in _settings(content, kind.model(content, str(path)), (), "")):
        return []
    with suppress(InputError):  # a user's class may take a list where its types do not say so
        kind.parse(path.stem, content, str(path))
        return []
    return _inline(kind, {"include": str(path), "name": path.stem}, str(path))


def names_of(kind: Kind, variants: list[Variant]) -> list[str]:
    """By what is swept, so that a further value renames nothing; by all that is written, where that is not enough."""
    short, taken = [_name(one.base, one.swept) for one in variants], conf_names(kind.name)
    contents: dict[str, list[Content]] = {}
    for name, variant in zip(short, variants, strict=True):
        contents.setdefault(name, []).append(variant.content)
    names = []
    for name, variant in zip(short, variants, strict=True):
        if not name or name in taken or any(content != variant.content for content in contents[name]):
            name = _name(variant.base, variant.written)
        names.append(f"{name}-inline" if name in taken else name or "inline")
    return names

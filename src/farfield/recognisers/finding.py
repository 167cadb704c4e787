"""What a model's name means: a file in `conf/model`, `module:Class`, a folder, or a Hugging Face name."""

import re
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

from farfield.choices import Device
from farfield.errors import InputError
from farfield.frontend.chain import BLOCKS, Frontend, load_frontend
from farfield.jobs.outputs import refuse_damaged
from farfield.jobs.own_files import files_under, find_class
from farfield.neural.pretrained.checkpoint import locate
from farfield.recognisers.folder import ModelFolder, is_model_folder, open_folder
from farfield.recognisers.recogniser import Needs, Recognise, Recogniser
from farfield.settings import Confs, find_conf, parse_settings, read_yaml

METHODS = {
    **dict.fromkeys(("monophones", "triphones", "single_pass"), "farfield.recognisers.gmm:Gmm"),
    "hybrid": "farfield.recognisers.hybrid:Hybrid",
    "conformer": "farfield.recognisers.conformer:Conformer",
    "pretrained": "farfield.recognisers.pretrained:Pretrained",
}


def recogniser_class(content: dict[str, Any], origin: Path | str) -> type[Recogniser]:
    method = str(content.get("method", "pretrained" if "checkpoint" in content else ""))
    try:
        return find_class(method, METHODS, Recogniser, "kind of model")
    except ValueError as error:
        raise InputError(f"{origin}: method: {error}") from None


def parse_recogniser(content: dict[str, Any], origin: Path | str) -> Recogniser:
    kind = recogniser_class(content, origin)
    settings = {name: value for name, value in content.items() if name != "method" or value in METHODS}
    return parse_settings(kind, settings, origin)


def _is_class(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:\w+", name))


def _is_checkpoint(name: str) -> bool:
    """A folder, or a Hugging Face name."""
    return Path(name).is_dir() or ("/" in name and not name.lower().endswith((".yaml", ".yml")))


def load_recogniser(name: str) -> Recogniser:
    """A file or name in `conf/model`, or `module:Class`."""
    if _is_class(name):
        return parse_recogniser({"method": name}, name)
    return parse_recogniser(read_yaml(path := find_conf("model", name)), path)


@dataclass(frozen=True)
class FoundModel:
    """A recogniser that is ready to be loaded."""

    recogniser: Recogniser
    folder: ModelFolder | None = None

    @property
    def streams(self) -> int | None:
        """How many it hears; None is any number."""
        if (streams := self.recogniser.needs().streams) == "any":
            return None
        return self.folder.streams if self.folder else int(streams)

    def frontend(self) -> Frontend | None:
        """That of its training, if that gave several streams."""
        own = self.folder.frontend if self.folder and self.folder.streams > 1 else None
        if isinstance(own, dict):
            return parse_settings(Frontend, own, "the model's front-end")
        return load_frontend(own) if own else None

    def load(self, device: Device = "auto") -> Recognise:
        return self.recogniser.load(self.folder.path if self.folder else None, device)


def _refuse_its_own_code(folder: ModelFolder) -> None:
    """A folder may come from anyone, and a class that it names could otherwise be imported from inside it."""
    blocks = folder.frontend.get("blocks", []) if isinstance(folder.frontend, dict) else []
    named = [str(folder.recogniser.get("method")), *(name for block in blocks for name in block)]
    if own := [name for name in named if name not in METHODS | BLOCKS]:
        for file in folder.path.rglob("*"):
            if file.suffix in all_suffixes() or (file.is_symlink() and file.is_dir()):
                raise InputError(f"{file}: a model that names a class ({own[0]}) may hold no code; move this out of it")


def find_model(name: str, language: str | None = None) -> FoundModel:
    """What `--model` names. No weights are loaded yet."""
    refuse_damaged(path := Path(name))
    if folder := open_folder(path) if is_model_folder(path) else None:
        _refuse_its_own_code(folder)
        recogniser = parse_recogniser(folder.recogniser, path)
    elif _is_checkpoint(name):
        recogniser = parse_recogniser({"checkpoint": str(locate(name))}, name)
    elif (recogniser := load_recogniser(name)).needs().training:
        raise InputError(f"model {name} has to be trained; give the folder that the recipe made for it, under WORK/exp")
    return FoundModel(recogniser.speaking(language) if language else recogniser, folder)


class Stored(Recogniser):
    """A model that was trained elsewhere, in an experiment. It decodes as it does in `farfield transcribe`."""

    folder: Path

    @cached_property
    def _found(self) -> FoundModel:
        return find_model(str(self.folder))

    def needs(self) -> Needs:
        return Needs(streams=self._found.streams or "any", gpu=True, own_lm="its own")

    def load(self, folder: Path | None, device: Device) -> Recognise:
        return self._found.load(device)

    def own_files(self) -> list[Path]:
        return [*files_under([self.folder]), *self._found.recogniser.own_files()]


class Models(Confs[Recogniser]):
    """An experiment's models. Beside conf files, it takes all else that `--model` does."""

    def __init__(self) -> None:
        super().__init__("model", load_recogniser)

    def _find(self, given: str) -> tuple[str, Recogniser]:
        if _is_class(given):
            return given.partition(":")[2], load_recogniser(given)
        if "/" not in given or not _is_checkpoint(given):  # a plain name is a conf file's, whatever folders there are
            return super()._find(given)
        name, path = re.sub(r"[^\w+-]", "_", Path(given).name), Path(given)
        if is_model_folder(path):  # it would else share its name with the model of conf/model that it was made from
            return f"{name}+stored", Stored(folder=path.resolve())
        return name, parse_recogniser({"checkpoint": given}, given)

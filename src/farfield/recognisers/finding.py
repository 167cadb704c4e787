"""What a model's name means: a file in `conf/model`, a folder, or a Hugging Face name."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farfield.choices import Device
from farfield.errors import InputError
from farfield.frontend.chain import Frontend, load_frontend
from farfield.jobs.outputs import refuse_damaged
from farfield.neural.pretrained.checkpoint import locate
from farfield.recognisers.folder import open_folder
from farfield.recognisers.in_place import LAYOUT, ModelFolder
from farfield.recognisers.recogniser import Recognise, Recogniser
from farfield.settings import find_conf, parse_settings, read_yaml, suggest

METHODS = {
    **dict.fromkeys(("monophones", "triphones", "single_pass"), "farfield.recognisers.gmm:Gmm"),
    "hybrid": "farfield.recognisers.hybrid:Hybrid",
    "conformer": "farfield.recognisers.conformer:Conformer",
    "pretrained": "farfield.recognisers.pretrained:Pretrained",
}


def parse_recogniser(content: dict[str, Any], origin: Path | str) -> Recogniser:
    if (method := str(content.get("method", "pretrained" if "checkpoint" in content else None))) not in METHODS:
        raise InputError(f"{origin}: method: '{method}' is not a kind of model; {suggest(method, METHODS)}")
    return parse_settings(pkgutil.resolve_name(METHODS[method]), content, origin)


def load_recogniser(name_or_file: str) -> Recogniser:
    return parse_recogniser(read_yaml(path := find_conf("model", name_or_file)), path)


@dataclass(frozen=True)
class FoundModel:
    """A recogniser that is ready to be loaded."""

    recogniser: Recogniser
    folder: ModelFolder | None = None

    @property
    def streams(self) -> int | None:
        """How many it hears; None is any number."""
        return None if self.recogniser.needs().streams == "any" else self.folder.streams if self.folder else 1

    def frontend(self) -> Frontend | None:
        """That of its training, if that gave several streams."""
        own = self.folder.frontend if self.folder and self.folder.streams > 1 else None
        return load_frontend(own) if own else None

    def load(self, device: Device = "auto") -> Recognise:
        return self.recogniser.load(self.folder.path if self.folder else None, device)


def find_model(name: str, language: str | None = None) -> FoundModel:
    """What `--model` names. No weights are loaded yet."""
    refuse_damaged(path := Path(name))
    if folder := open_folder(path) if (path / "model.json").is_file() else None:
        recogniser = parse_recogniser(folder.recogniser, path)
    elif path.is_dir() or ("/" in name and path.suffix.lower() not in (".yaml", ".yml")):
        recogniser = parse_recogniser({"checkpoint": str(locate(name))}, name)
    elif (recogniser := load_recogniser(name)).needs().training:
        raise InputError(f"model {name} has to be trained; give the folder that the recipe made for it, {LAYOUT}")
    return FoundModel(recogniser.speaking(language) if language else recogniser, folder)

"""What `--model` means, and running it through the recipe's own jobs in a scratch folder."""

import glob
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from farfield.choices import Device
from farfield.corpus.manifests import read_segments
from farfield.decode.ctc import decode_ctc
from farfield.decode.graph import load_graph, make_graph
from farfield.decode.hypotheses import read_summary
from farfield.decode.k2_settings import K2Settings
from farfield.decode.recognise import decode
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.features.settings import FeatureSettings
from farfield.features.store import gather_features
from farfield.files import read_record
from farfield.frontend.features import extract_meeting
from farfield.gmm.model import FORMAT_VERSION, Model
from farfield.gmm.settings import AdaptationSettings
from farfield.jobs.outputs import refuse_damaged
from farfield.lang.folder import Lang
from farfield.neural.pretrained.checkpoint import kind_of, locate
from farfield.neural.pretrained.settings import Precision, PretrainedSettings
from farfield.settings import find_conf, parse_settings, read_yaml

_LAYOUT = "WORK/exp/FRONTEND/FEATURES/SET.NORM/MODEL"


@dataclass(frozen=True)
class Scratch:
    """One recording on its way through the jobs."""

    folder: Path
    recording: str
    device: Device

    @property
    def manifest(self) -> Path:
        return self.folder / "segments.jsonl.gz"

    @property
    def audio(self) -> Path:
        return self.folder / "audio"

    def run(self, job: Callable[..., None], *arguments: Any) -> Path:
        job(*arguments, out_dir := Path(tempfile.mkdtemp(dir=self.folder)))
        return out_dir


class _Place:
    """Where a model lies in a work folder, and what the recipe left beside it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        above = self.folder.parents
        self._exp = above[3] if len(above) > 4 and above[3].name == "exp" else None
        self.frontend = above[2].name if self._exp else None
        self._training = above[0].name.partition(".")[0]
        self.graph = self.folder.with_name(f"{self.folder.name}.graph")

    def lang(self) -> Path:
        if not (self._exp and (lang := self._exp.parent / "data/lang" / self._training).is_dir()):
            raise InputError(f"{self.folder}: needs WORK/data/lang; name the model where it lies, as {_LAYOUT}")
        return lang

    def graphs(self) -> list[Path]:
        """Its own first. A model that keeps another's tree has only that one's."""
        others = sorted(self._exp.glob(f"*/*/{glob.escape(self._training)}.*/*.graph")) if self._exp else []
        return [self.graph, *others]

    def tuned(self) -> DecodeSettings | None:
        """The weights that its decodes found on dev: those on its own front-end, else those on another."""
        name, inputs = glob.escape(self.folder.name), glob.escape("/".join(self.folder.parts[-3:-1]))
        borrowed = self._exp.glob(f"*/{inputs}/{name}.of_{self.frontend}.decode.*/decode.json") if self._exp else ()
        for path in [*sorted(self.folder.parent.glob(f"{name}.decode.*/decode.json")), *sorted(borrowed)]:
            if "lm_weight" in (summary := read_summary(path.parent)):
                return DecodeSettings(lm_weight=summary["lm_weight"], insertion_penalty=summary["insertion_penalty"])
        return None

    def dev(self) -> Path:
        """The features to tune on, for a model that was never decoded."""
        if not (found := sorted(self.folder.parents[1].glob("*.dev"))):
            raise InputError(f"{self.folder}: its language model weight is not tuned yet; run the recipe's stage 8")
        return found[0]


def _decode_ctc(scratch: Scratch, emissions: Path, place: _Place | None) -> Path:
    """With the language model if the recipe has decoded the model that way, else greedily."""
    if place and (weights := place.tuned()) and place.graph.is_dir():
        return scratch.run(decode_ctc, emissions, None, place.lang(), place.graph, "hlg", weights, K2Settings(), None)
    return scratch.run(decode_ctc, emissions, None, None, None, "greedy", DecodeSettings(), K2Settings(), None)


class Recogniser(Protocol):
    streams: int | None  # that it hears; None is any number
    frontend: str | None  # on which it was trained, if that gave several streams

    def decode(self, scratch: Scratch) -> Path:
        """A folder with hypotheses for the scratch folder's segments."""


def _refuse_language(model: str, language: str | None) -> None:
    if language and not re.fullmatch(r"en([-_]\w+)?|english", language.lower()):
        raise InputError(f"{model}: knows only the language of its training; for '{language}', give --model whisper")


class _Pretrained:
    streams: int | None = 1
    frontend: str | None = None

    def __init__(self, checkpoint: str, language: str | None, precision: Precision = "auto") -> None:
        if (kind := kind_of(folder := locate(checkpoint))) == "whisper":
            from farfield.neural.pretrained.whisper import language_code

            language = language_code(folder, language)
        else:
            _refuse_language(checkpoint, language)
            language = None
        self._settings = PretrainedSettings(checkpoint=str(folder), kind=kind, precision=precision, language=language)
        self._place = _Place(folder) if (folder / "model.json").is_file() else None

    def decode(self, scratch: Scratch) -> Path:
        from farfield.decode.whisper import decode_whisper
        from farfield.neural.pretrained.ctc import emit

        arguments = (scratch.manifest, {scratch.recording: scratch.audio}, self._settings, None, scratch.device)
        if self._settings.kind == "whisper":
            return scratch.run(decode_whisper, *arguments)
        return _decode_ctc(scratch, scratch.run(emit, *arguments), self._place)


class _Trained:
    """A GMM, a hybrid or a Conformer."""

    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self._place, self._method = _Place(folder), "gmm" if "pipeline" in record else record.get("method")
        if self._method not in ("gmm", "hybrid", "conformer"):
            raise InputError(f"{folder}: its model.json does not describe a speech recogniser")
        shape = record.get("shape") or record["pipeline"] | {"features": record["features"]}
        self._features = FeatureSettings(**shape["features"])
        self.streams = None if record.get("settings", {}).get("channels") == "attend" else shape["streams"]
        self.frontend = self._place.frontend if shape["streams"] > 1 else None
        if self._method != "conformer":
            self._lang, self._weights = self._place.lang(), self._place.tuned()
            self._dev = None if self._weights else self._place.dev()

    def _graph(self, scratch: Scratch, gmm_dir: Path, gmm: Model, lang: Lang) -> Path:
        for graph in self._place.graphs():
            with suppress(InputError):
                load_graph(graph, gmm, lang)
                return graph
        return scratch.run(make_graph, self._lang, gmm_dir)

    def decode(self, scratch: Scratch) -> Path:
        folder = self._place.folder
        extracted = scratch.run(extract_meeting, scratch.audio, read_segments(scratch.manifest), self._features)
        features = scratch.run(gather_features, scratch.manifest, {scratch.recording: extracted})
        if self._method == "conformer":
            from farfield.neural.conformer import emit

            return _decode_ctc(scratch, scratch.run(emit, features, folder, scratch.device), self._place)
        gmm_dir, lang = folder / "gmm" if self._method == "hybrid" else folder, Lang.load(self._lang)
        graph = self._graph(scratch, gmm_dir, gmm := Model.load(gmm_dir, lang), lang)
        arguments = (features, self._dev, self._lang, folder, graph, self._weights or DecodeSettings())
        if self._method == "hybrid":
            from farfield.decode.hybrid import decode_hybrid

            return scratch.run(decode_hybrid, *arguments, scratch.device)
        return scratch.run(decode, *arguments, AdaptationSettings(method="cmllr" if gmm.canonical else "none"), None)


def find_model(name: str, language: str | None = None) -> Recogniser:
    """A folder, a file or name in `conf/model`, or a Hugging Face name. No weights are loaded yet."""
    refuse_damaged(folder := Path(name))
    if (folder / "model.json").is_file() and not (folder / "config.json").is_file():
        _refuse_language(name, language)
        return _Trained(folder, read_record(folder / "model.json", FORMAT_VERSION, oldest=1))
    if folder.is_dir() or ("/" in name and folder.suffix.lower() not in (".yaml", ".yml")):
        return _Pretrained(name, language)
    content = read_yaml(path := find_conf("model", name))
    if content.get("method", "pretrained") != "pretrained" or content.get("fine_tune") is not None:
        raise InputError(f"model {name} has to be trained; give the folder that the recipe made for it, {_LAYOUT}")
    settings = parse_settings(PretrainedSettings, content, path)
    return _Pretrained(settings.checkpoint, language or settings.language, settings.precision)

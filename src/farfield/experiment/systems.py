"""The systems of an experiment, with every conf file that they name loaded and checked before any work."""

import itertools
import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from farfield.choices import Decoder, Norm
from farfield.errors import InputError
from farfield.experiment.models import CtcSettings, is_speaker_adaptive, is_trained, load_model, takes_any_channels
from farfield.experiment.settings import Experiment, SystemGrid
from farfield.experiment.source import Source
from farfield.features.settings import load_features
from farfield.frontend.chain import load_frontend
from farfield.gmm.settings import ModelSettings, load_adaptation
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.settings import HybridSettings, NetworkSettings
from farfield.settings import find_conf

logger = logging.getLogger(__name__)

Conf = TypeVar("Conf")
_GMM_FEATURES = "plp"


class Confs(Generic[Conf]):
    """Conf files of one kind, under the names that they have in tables and folders."""

    def __init__(self, kind: str, load: Callable[[str], Conf]) -> None:
        self._kind, self._load = kind, load
        self._loaded: dict[str, Conf] = {}
        self._paths: dict[str, Path] = {}

    def add(self, name_or_file: str) -> str:
        if name_or_file in self._loaded:
            return name_or_file
        path = find_conf(self._kind, name_or_file)
        name, settings = path.stem, self._load(str(path))
        if not re.fullmatch(r"\w[\w+-]*", name):
            raise InputError(f"{path}: the name of a {self._kind} may have only letters, digits, _, + and -")
        if self._loaded.setdefault(name, settings) != settings:
            raise InputError(f"{path}: differs from {self._paths[name]}, but both would be called '{name}'; rename one")
        self._paths[name] = path
        return name

    def __getitem__(self, name: str) -> Conf:
        return self._loaded[self.add(name)]


@dataclass(frozen=True)
class ModelKey:
    """A model. `training` names the set whose training part it learns from. One that hears audio has no features."""

    training: str
    frontend: str
    features: str
    norm: Norm
    name: str


@dataclass(frozen=True)
class SystemKey:
    set: str
    frontend: str
    model: ModelKey
    adaptation: str = "none"
    decoder: Decoder | None = None  # of a CTC model

    @property
    def uses_lm(self) -> bool:
        return self.decoder != "greedy"


class Systems:
    def __init__(self, experiment: Experiment, added_frontends: Iterable[str], source: Source) -> None:
        self.experiment, self._source = experiment, source
        self.frontends = Confs("frontend", load_frontend)
        self.features = Confs("features", load_features)
        self.models = Confs("model", load_model)
        self.adaptations = Confs("adaptation", load_adaptation)
        own = [key for grid in experiment.systems for key in self._from_grid(grid)]
        self._seeds = {self.frontends.add(one): self.frontends.add(seed) for one, seed in experiment.start_from.items()}
        added = [key for name in added_frontends for key in self._carried_over(own, self.frontends.add(name))]
        self.asked_for = list(dict.fromkeys(own + added))
        for key in self.asked_for:
            self._check(key)
        earlier = (row for key in self.asked_for for row in self._earlier_rows(key))
        self.rows = self._usable(list(dict.fromkeys(earlier)), sorted({key.frontend for key in own}))

    def _usable(self, rows: list[SystemKey], named: list[str]) -> list[SystemKey]:
        """So that any experiment runs on a plainer corpus. A front-end that `--frontend` asks for is refused later."""
        lacks = {name: lack for name in named if (lack := self._source.lack(self.frontends[name]))}
        if not (usable := [key for key in rows if key.frontend not in lacks]):
            return rows
        for lack in lacks.values():
            logger.warning("%s, so its rows are left out", lack)
        return usable

    @property
    def _trained_models(self) -> list[ModelKey]:
        lines = (model for key in self.rows for model in self.ancestry(key.model))
        return [model for model in dict.fromkeys(lines) if is_trained(self.models[model.name])]

    def training_of(self, name: str) -> str:
        """Sets that share their training part share the first one's language model and acoustic models."""
        drawn = [one for one in self.experiment.sets.names if one != "official"]
        if name in self._source.test_parts:
            return "official"
        return drawn[0] if self.experiment.sets.share_training and name in drawn else name

    def _inputs(self, grid: SystemGrid, model: str) -> Iterable[tuple[str, Norm]]:
        settings = self.models[model]
        if isinstance(settings, PretrainedSettings):
            return [("", "none")]
        usual = settings.features if isinstance(settings, NetworkSettings) else _GMM_FEATURES
        return itertools.product(map(self.features.add, grid.features or [usual]), grid.norm)

    def _decoders(self, grid: SystemGrid, model: str) -> Iterable[Decoder | None]:
        settings = self.models[model]
        if isinstance(settings, CtcSettings):
            return grid.decoder or [settings.decoder]
        return grid.decoder or [None]

    def _from_grid(self, grid: SystemGrid) -> Iterable[SystemKey]:
        named, parts = grid.set or self.experiment.sets.names, self._source.test_parts or ["official"]
        for name, frontend, model in itertools.product(
            (part for one in named for part in (parts if one == "official" else [one])),
            map(self.frontends.add, grid.frontend),
            map(self.models.add, grid.model),
        ):
            trained_on = self.frontends.add(grid.trained_on or frontend) if is_trained(self.models[model]) else frontend
            for inputs, adaptation, decoder in itertools.product(
                self._inputs(grid, model), map(self.adaptations.add, grid.adaptation), self._decoders(grid, model)
            ):
                key = ModelKey(self.training_of(name), trained_on, *inputs, model)
                yield SystemKey(name, frontend, key, adaptation, decoder)

    def _check(self, key: SystemKey) -> None:
        name, trained_on = key.model.name, key.model.frontend
        model, streams = self.models[name], self.frontends[key.frontend].streams
        if self.frontends[trained_on].streams != streams and not takes_any_channels(model):
            raise InputError(f"{key.frontend} cannot use the model of {trained_on}: their streams differ in number")
        if isinstance(model, PretrainedSettings) and streams > 1:
            raise InputError(f"model {name} hears one signal, but front-end {key.frontend} gives {streams}")
        if self.adaptations[key.adaptation].method != "none" and not isinstance(model, ModelSettings):
            raise InputError(f"adaptation {key.adaptation} is for GMMs; give model {name} an entry of its own")
        is_whisper = isinstance(model, PretrainedSettings) and model.kind == "whisper"
        if key.decoder and (not isinstance(model, CtcSettings) or (is_whisper and key.uses_lm)):
            raise InputError(f"decoder {key.decoder} is for CTC models; give model {name} an entry of its own")

    def _carried_over(self, own: list[SystemKey], frontend: str) -> Iterable[SystemKey]:
        """The experiment's models and adaptations on another front-end, as far as it suits them."""
        for key in own:
            methods = {self.models[model.name].method for model in self.ancestry(key.model)}
            lacks_seed = "single_pass" in methods and frontend not in self._seeds
            if not (lacks_seed or ("pretrained" in methods and self.frontends[frontend].streams > 1)):
                yield replace(key, frontend=frontend, model=replace(key.model, frontend=frontend))

    def _aligning_frontend(self, settings: HybridSettings, frontend: str) -> str:
        if settings.headset_alignments and self._source.has_headsets:
            return self.frontends.add("ihm")
        return self._seeds.get(frontend, frontend if self.frontends[frontend].streams == 1 else "sdm")

    def parent(self, model: ModelKey) -> ModelKey | None:
        settings = self.models[model.name]
        if isinstance(settings, CtcSettings) or settings.after is None:
            return None
        name, frontend = self.models.add(settings.after), model.frontend
        if not isinstance(before := self.models[name], ModelSettings):
            raise InputError(f"model '{model.name}' comes after '{name}', which is not a GMM")
        if isinstance(settings, HybridSettings):
            return ModelKey(model.training, self._aligning_frontend(settings, frontend), _GMM_FEATURES, "cmvn", name)
        if settings.after_frontend:
            frontend = self.frontends.add(settings.after_frontend)
        elif not (settings.speaker_adaptive or before.lda or before.method == "single_pass"):
            frontend = self._seeds.get(frontend, frontend)
        return replace(model, frontend=frontend, name=name)

    def ancestry(self, model: ModelKey) -> list[ModelKey]:
        """The models that lead to this one, from the flat start to itself."""
        line = [model]
        while parent := self.parent(line[0]):
            if parent in line:
                raise InputError(f"model '{parent.name}' comes after itself; check 'after' in conf/model")
            line.insert(0, parent)
        return line

    def _unadapted(self, model: ModelKey) -> list[ModelKey]:
        """Those of a model's ancestry that can decode without adaptation."""
        return [one for one in self.ancestry(model) if not is_speaker_adaptive(self.models[one.name])]

    def first_pass(self, key: SystemKey) -> SystemKey | None:
        """The unadapted decode that an adapted one starts from; for SAT, that of the model before it."""
        if self.adaptations[key.adaptation].method == "none":
            return None
        return SystemKey(key.set, key.frontend, self._unadapted(key.model)[-1])

    def _earlier_rows(self, key: SystemKey) -> Iterable[SystemKey]:
        if self.experiment.score_earlier_models and isinstance(self.models[key.model.name], ModelSettings):
            for model in self._unadapted(key.model):
                if model.frontend == key.frontend:
                    yield SystemKey(key.set, key.frontend, model)
        yield key

    def frontend_names(self) -> list[str]:
        return list(dict.fromkeys([key.frontend for key in self.rows] + [key.frontend for key in self._trained_models]))

    def parts_heard(self, frontend: str) -> list[tuple[str, str]]:
        """The (set, part) pairs that pass through a front-end."""
        own = [key for key in self.rows if key.frontend == frontend]
        tested = [(key.set, "test") for key in own] + [(key.set, "dev") for key in own if key.uses_lm]
        trained = [(key.training, "train") for key in self._trained_models if key.frontend == frontend]
        return sorted(set(tested + trained))

    def parts_used(self) -> list[tuple[str, str]]:
        """The (set, part) pairs whose audio or words some system needs."""
        heard = {pair for frontend in self.frontend_names() for pair in self.parts_heard(frontend)}
        read = {(key.model.training, part) for key in self.rows if key.uses_lm for part in ("train", "dev")}
        return sorted(heard | read)

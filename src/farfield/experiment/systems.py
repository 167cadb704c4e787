"""The systems of an experiment, with every conf file that they name loaded and checked before any work."""

import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from farfield.errors import InputError
from farfield.experiment.settings import Experiment
from farfield.features.pipeline import Norm
from farfield.features.settings import load_features
from farfield.frontend.chain import load_frontend
from farfield.gmm.settings import load_adaptation, load_model_settings
from farfield.settings import find_conf

Conf = TypeVar("Conf")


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
    """A trained model. `training` names the set whose training part it learns from."""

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


class Systems:
    def __init__(self, experiment: Experiment, added_frontends: Iterable[str]) -> None:
        self.experiment = experiment
        self.wants_headsets = False  # whether some model would use headsets, where a corpus has them
        self.frontends = Confs("frontend", load_frontend)
        self.features = Confs("features", load_features)
        self.models = Confs("model", load_model_settings)
        self.adaptations = Confs("adaptation", load_adaptation)
        own = list(self._from_grids())
        self._seeds = {self.frontends.add(one): self.frontends.add(seed) for one, seed in experiment.start_from.items()}
        added = [key for name in added_frontends for key in self._carried_over(own, self.frontends.add(name))]
        self.asked_for = list(dict.fromkeys(own + added))
        earlier = (row for key in self.asked_for for row in self._earlier_rows(key))
        self.rows = list(dict.fromkeys(earlier))
        self.all_models = list(dict.fromkeys(model for key in self.rows for model in self.ancestry(key.model)))

    def training_of(self, name: str) -> str:
        """Sets that share their training part share the first one's language model and acoustic models."""
        drawn = [one for one in self.experiment.sets.names if one != "official"]
        return drawn[0] if self.experiment.sets.share_training and name in drawn else name

    def _from_grids(self) -> Iterable[SystemKey]:
        for grid in self.experiment.systems:
            for name, frontend, features, norm, model, adaptation in itertools.product(
                grid.set or self.experiment.sets.names,
                map(self.frontends.add, grid.frontend),
                map(self.features.add, grid.features),
                grid.norm,
                map(self.models.add, grid.model),
                map(self.adaptations.add, grid.adaptation),
            ):
                trained_on = self.frontends.add(grid.trained_on or frontend)
                if self.frontends[trained_on].streams != self.frontends[frontend].streams:
                    raise InputError(f"{frontend} cannot use the model of {trained_on}: their streams differ in number")
                key = ModelKey(self.training_of(name), trained_on, features, norm, model)
                yield SystemKey(name, frontend, key, adaptation)

    def _carried_over(self, own: list[SystemKey], frontend: str) -> Iterable[SystemKey]:
        """The experiment's models and adaptations on another front-end; single-pass ones need one to start from."""
        for key in own:
            methods = {self.models[model.name].method for model in self.ancestry(key.model)}
            if "single_pass" not in methods or frontend in self._seeds:
                yield replace(key, frontend=frontend, model=replace(key.model, frontend=frontend))

    def parent(self, model: ModelKey) -> ModelKey | None:
        settings = self.models[model.name]
        if settings.after is None:
            return None
        name, frontend = self.models.add(settings.after), model.frontend
        before = self.models[name]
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

    def first_pass(self, key: SystemKey) -> SystemKey | None:
        """The unadapted decode that an adapted one starts from; for SAT, that of the model before it."""
        if self.adaptations[key.adaptation].method == "none":
            return None
        plain = [model for model in self.ancestry(key.model) if not self.models[model.name].speaker_adaptive]
        return SystemKey(key.set, key.frontend, plain[-1])

    def _earlier_rows(self, key: SystemKey) -> Iterable[SystemKey]:
        if self.experiment.score_earlier_models:
            for model in self.ancestry(key.model):
                if model.frontend == key.frontend and not self.models[model.name].speaker_adaptive:
                    yield SystemKey(key.set, key.frontend, model)
        yield key

    def frontend_names(self) -> list[str]:
        return list(dict.fromkeys([key.frontend for key in self.rows] + [key.frontend for key in self.all_models]))

    def parts_heard(self, frontend: str) -> list[tuple[str, str]]:
        """The (set, part) pairs that pass through a front-end."""
        tested = [(key.set, part) for key in self.rows if key.frontend == frontend for part in ("dev", "test")]
        trained = [(key.training, "train") for key in self.all_models if key.frontend == frontend]
        return sorted(set(tested + trained))

    def parts_used(self) -> list[tuple[str, str]]:
        """The (set, part) pairs whose audio or words some system needs."""
        heard = {pair for frontend in self.frontend_names() for pair in self.parts_heard(frontend)}
        return sorted(heard | {(key.model.training, part) for key in self.rows for part in ("train", "dev")})

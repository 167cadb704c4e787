"""The systems of an experiment, with every conf file that they name loaded and checked before any work."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from farfield.choices import Norm, Turns
from farfield.diarize.method import load_diarizer
from farfield.errors import InputError
from farfield.experiment.settings import Experiment, SystemGrid
from farfield.experiment.source import CorpusSource
from farfield.experiment.sweeps import Given
from farfield.experiment.variants import Sweeps
from farfield.frontend.chain import Frontend
from farfield.frontend.pick import Pick
from farfield.recognisers.keys import ModelKey, Part, SystemKey
from farfield.recognisers.plan import Catalogue
from farfield.recognisers.recogniser import Needs
from farfield.settings import conf_names

logger = logging.getLogger(__name__)

_USUAL_NORM: Norm = "cmvn"
_NO_NORM: Norm = "none"
_ALL = "all"


class ForeignRow(NamedTuple):
    """A row whose words were recognised elsewhere."""

    set: str
    name: str
    turns: Turns
    path: Path


class Systems(Catalogue):
    def __init__(
        self, experiment: Experiment, added_frontends: Sequence[str], added_models: Sequence[str], source: CorpusSource
    ) -> None:
        super().__init__(experiment)
        self.experiment, self._source = experiment, source
        grids = [grid for grid in experiment.systems if not grid.hypotheses]
        if any("estimated" in grid.turns for grid in grids):
            self.diarizer = load_diarizer(experiment.diarizer)
        self._default_models = [experiment.default_model] if experiment.default_model else list(added_models)
        frontends = [one for grid in grids for one in self._frontends_in(grid)]
        self.sweeps = Sweeps(
            self,
            frontends=[*frontends, *added_frontends],
            features=[one for grid in grids for one in grid.features or ()],
            models=[*(one for grid in grids for one in grid.model or self._default_models), *added_models],
        )
        self.foreign: dict[str, SystemGrid] = {}  # the entries of `audio` and `hypotheses`, by name
        self._add_foreign([grid for grid in experiment.systems if not grid.frontend])
        self.sets_without_dev: set[str] = set()  # known only once the sets are drawn
        own = [key for grid in grids for key in self._from_grid(grid)]
        own += [key for name in self.sweeps.models.names(added_models) for key in self._with_model(own, name)]
        added = [key for name in self.sweeps.frontends.names(added_frontends) for key in self._carried_over(own, name)]
        self.asked_for = list(dict.fromkeys(own + added))
        for key in self.asked_for:
            self._check(key)
        earlier = (row for key in self.asked_for for row in self._earlier_rows(key))
        self.rows = self._usable(list(dict.fromkeys(earlier)), sorted({key.frontend for key in own}))

    def _add_foreign(self, grids: list[SystemGrid]) -> None:
        for grid in grids:
            name, path = grid.foreign_name, grid.audio or grid.hypotheses
            known = self.foreign.setdefault(name, grid)
            if name in conf_names("frontend") or (known.audio, known.oracle) != (grid.audio, grid.oracle):
                raise InputError(f"{path}: its rows would be called '{name}', as others are; give the entry a 'name'")
            if grid.audio:  # it stands in for what made the audio, and is never run
                self.frontends.put(name, Frontend(name=name, blocks=(Pick(),)), str(path))
        self.foreign_rows = [
            ForeignRow(name, grid.foreign_name, turns, grid.hypotheses)
            for grid in grids
            for name, turns in itertools.product(self._sets_of(grid), grid.turns)
            if grid.hypotheses
        ]
        for row, count in Counter(row[:3] for row in self.foreign_rows).items():
            if count > 1:
                raise InputError(f"two entries of 'hypotheses' on {row[0]} are called '{row[1]}'; give one a 'name'")

    def audio_folder(self, frontend: str) -> Path | None:
        """Where a front-end's output lies, if it was made elsewhere."""
        return self.foreign[frontend].audio if frontend in self.foreign else None

    def has_headsets(self) -> bool:
        return self._source.has_headsets

    def _needs(self, model: str) -> Needs:
        return self.models[model].needs()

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
        return [model for model in dict.fromkeys(lines) if self._needs(model.name).training]

    def training_of(self, name: str) -> str:
        """Sets that share their training part share the first one's language model and acoustic models."""
        drawn = [one for one in self.experiment.sets.names if one != "official"]
        if name in self._source.test_parts:
            return "official"
        return drawn[0] if self.experiment.sets.share_training and name in drawn else name

    def _inputs(self, grid: SystemGrid, needs: Needs) -> Iterable[tuple[str, Norm]]:
        if not needs.features:
            return [("", _NO_NORM)]
        return itertools.product(self.sweeps.features.names(grid.features or [needs.features]), grid.norm)

    def _sets_of(self, grid: SystemGrid) -> list[str]:
        named, parts = grid.sets(self.experiment.sets.names), self._source.test_parts or ["official"]
        return [part for one in named for part in (parts if one == "official" else [one])]

    def _frontends_in(self, grid: SystemGrid) -> list[Given]:
        every = sorted(conf_names("frontend"), key=lambda name: (name != "ihm", name != "sdm", name))
        return [one for given in grid.frontend or () for one in (every if given == _ALL else [given])]

    def _from_grid(self, grid: SystemGrid) -> list[SystemKey]:
        """A front-end that the entry names must work. Of `all`, those are taken that do."""
        keys = list(self._combinations(grid))
        if _ALL not in (grid.frontend or ()):
            return keys
        named = self.sweeps.frontends.names(one for one in grid.frontend or () if one != _ALL)
        keys = [key for key in keys if key.frontend in named or (self._suits(key) and self._can_borrow(key))]
        others = dict.fromkeys(key.frontend for key in keys if key.frontend not in named)
        if unsuited := [name for name in others if not self._source.suits(self.frontends[name])]:
            logger.info("Left out, as the corpus lacks their microphones or its geometry: %s", ", ".join(unsuited))
        if not (keys := [key for key in keys if key.frontend not in unsuited]):
            raise InputError("'frontend: all': none in conf/frontend suits both the corpus and the model")
        return keys

    def _combinations(self, grid: SystemGrid) -> Iterable[SystemKey]:
        if not (models := self.sweeps.models.names(grid.model or self._default_models)):
            raise InputError("the experiment leaves its model open; give one, such as --model parakeet")
        frontends = [grid.foreign_name] if grid.audio else self.sweeps.frontends.names(self._frontends_in(grid))
        for name, frontend, model in itertools.product(self._sets_of(grid), frontends, models):
            needs = self._needs(model)
            trained_on = self.frontends.add(grid.trained_on or frontend) if needs.training else frontend
            for inputs, adaptation, decoder, turns in itertools.product(
                self._inputs(grid, needs),
                map(self.adaptations.add, grid.adaptation),
                grid.decoder or needs.decoders[:1] or [None],
                grid.turns,
            ):
                key = ModelKey(self.training_of(grid.trained_for or name), trained_on, *inputs, model)
                whole, trained_for = "estimated" in grid.turns, None if grid.trained_for == name else grid.trained_for
                yield SystemKey(name, frontend, key, adaptation, decoder, turns, whole, trained_for)

    def _can_borrow(self, key: SystemKey) -> bool:
        alike = self.frontends[key.model.frontend].streams == self.frontends[key.frontend].streams
        return alike or self._needs(key.model.name).streams == "any"

    def _check(self, key: SystemKey) -> None:
        name, trained_on = key.model.name, key.model.frontend
        needs, streams = self._needs(name), self.frontends[key.frontend].streams
        if not self._can_borrow(key):
            raise InputError(f"{key.frontend} cannot use the model of {trained_on}: their streams differ in number")
        if not needs.takes(streams):
            wanted = "one signal" if needs.streams == 1 else f"{needs.streams} signals"
            raise InputError(f"model {name} hears {wanted}, but front-end {key.frontend} gives {streams}")
        if self.adaptations[key.adaptation].method != "none" and not needs.adaptation:
            raise InputError(f"adaptation {key.adaptation} is for GMMs; give model {name} an entry of its own")
        if key.decoder and key.decoder not in needs.decoders:
            raise InputError(f"decoder {key.decoder} is for CTC models; give model {name} an entry of its own")
        adaptation = self.adaptations[key.adaptation]
        if key.turns == "estimated" and (adaptation.supervised or adaptation.by_posture):
            raise InputError(f"adaptation {key.adaptation} reads the reference, so it needs 'turns: given'")
        if key.turns == "estimated" and self.frontends[key.frontend].uses_headsets:
            raise InputError(f"only the reference says whose headset is which, so {key.frontend} needs 'turns: given'")

    def _suits(self, key: SystemKey) -> bool:
        needs_seed = any(self._needs(model.name).seed for model in self.ancestry(key.model))
        frontend, lacks_seed = self.frontends[key.frontend], needs_seed and key.model.frontend not in self.seeds
        lacks_array = key.whole and frontend.uses_headsets
        return self._needs(key.model.name).takes(frontend.streams) and not (lacks_seed or lacks_array)

    def _carried_over(self, own: list[SystemKey], frontend: str) -> Iterable[SystemKey]:
        """The experiment's models and adaptations on another front-end, as far as it suits them."""
        keys = (replace(key, frontend=frontend, model=replace(key.model, frontend=frontend)) for key in own)
        return filter(self._suits, keys)

    def _with_model(self, own: list[SystemKey], name: str) -> list[SystemKey]:
        """Another model on those of the experiment's sets and front-ends that suit it."""
        needs, keys = self._needs(name), []
        features, norm = (self.features.add(needs.features), _USUAL_NORM) if needs.features else ("", _NO_NORM)
        for key in own:
            alike = self.frontends[key.model.frontend].streams == self.frontends[key.frontend].streams
            trained_on = key.model.frontend if needs.training and (alike or needs.streams == "any") else key.frontend
            model = ModelKey(key.model.training, trained_on, features, norm, name)
            adaptation = key.adaptation if needs.adaptation == "none" else needs.adaptation or "none"
            added = replace(key, model=model, adaptation=adaptation, decoder=next(iter(needs.decoders), None))
            keys += [added] if self._suits(added) else []
        if not keys:
            raise InputError(
                f"--model {name}: suits none of the experiment's front-ends; give it an entry in 'systems'"
            )
        return keys

    def _earlier_rows(self, key: SystemKey) -> list[SystemKey]:
        wanted = self.experiment.score_earlier_models and not key.whole
        return [*(self.models[key.model.name].earlier_rows(self, key) if wanted else []), key]

    @property
    def has_sweeps(self) -> bool:
        return any(map(self.sweeps.variants_in, self.rows))

    def on_dev(self, row: SystemKey) -> SystemKey | None:
        """A swept row's decode of the dev part, by which the best of its sweep is picked."""
        if not self.sweeps.variants_in(row) or row.dev.set in self.sets_without_dev:
            return None
        return replace(row, on_dev=True, turns="given", whole=False)

    @property
    def tested_sets(self) -> set[str]:
        return {row.set for row in self.rows} | {row.set for row in self.foreign_rows}

    def frontend_names(self) -> list[str]:
        return list(dict.fromkeys([key.frontend for key in self.rows] + [key.frontend for key in self._trained_models]))

    def parts_through(self, frontend: str) -> list[Part]:
        parts = [key.test for key in self.rows] + [key.dev for key in self.rows if key.uses_lm or self.on_dev(key)]
        parts += [key.train for key in self._trained_models]
        return sorted({part for part in parts if part.frontend == frontend})

    def parts_used(self) -> list[tuple[str, str]]:
        """The (set, part) pairs whose audio or words some system needs."""
        enhanced = {(part.set, part.name) for name in self.frontend_names() for part in self.parts_through(name)}
        read = {(key.model.training, part) for key in self.rows if key.uses_lm for part in ("train", "dev")}
        return sorted(enhanced | read | {(name, "test") for name in self.tested_sets})

"""The systems of an experiment, with every conf file that they name loaded and checked before any work."""

import itertools
import logging
from collections.abc import Iterable
from dataclasses import replace

from farfield.choices import Norm
from farfield.diarize.method import load_diarizer
from farfield.errors import InputError
from farfield.experiment.settings import Experiment, SystemGrid
from farfield.experiment.source import CorpusSource
from farfield.recognisers.keys import ModelKey, Part, SystemKey
from farfield.recognisers.plan import Catalogue
from farfield.recognisers.recogniser import Needs

logger = logging.getLogger(__name__)

_USUAL_NORM: Norm = "cmvn"
_NO_NORM: Norm = "none"


class Systems(Catalogue):
    def __init__(
        self, experiment: Experiment, added_frontends: Iterable[str], added_models: Iterable[str], source: CorpusSource
    ) -> None:
        super().__init__(experiment)
        self.experiment, self._source = experiment, source
        if any("estimated" in grid.turns for grid in experiment.systems):
            self.diarizer = load_diarizer(experiment.diarizer)
        own = [key for grid in experiment.systems for key in self._from_grid(grid)]
        own += [key for name in added_models for key in self._with_model(own, self.models.add(name))]
        added = [key for name in added_frontends for key in self._carried_over(own, self.frontends.add(name))]
        self.asked_for = list(dict.fromkeys(own + added))
        for key in self.asked_for:
            self._check(key)
        earlier = (row for key in self.asked_for for row in self._earlier_rows(key))
        self.rows = self._usable(list(dict.fromkeys(earlier)), sorted({key.frontend for key in own}))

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
        return itertools.product(map(self.features.add, grid.features or [needs.features]), grid.norm)

    def _from_grid(self, grid: SystemGrid) -> Iterable[SystemKey]:
        named, parts = grid.sets(self.experiment.sets.names), self._source.test_parts or ["official"]
        for name, frontend, model in itertools.product(
            (part for one in named for part in (parts if one == "official" else [one])),
            map(self.frontends.add, grid.frontend),
            map(self.models.add, grid.model),
        ):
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

    def _check(self, key: SystemKey) -> None:
        name, trained_on = key.model.name, key.model.frontend
        needs, streams = self._needs(name), self.frontends[key.frontend].streams
        if self.frontends[trained_on].streams != streams and needs.streams != "any":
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

    def frontend_names(self) -> list[str]:
        return list(dict.fromkeys([key.frontend for key in self.rows] + [key.frontend for key in self._trained_models]))

    def parts_through(self, frontend: str) -> list[Part]:
        parts = [key.test for key in self.rows] + [key.dev for key in self.rows if key.uses_lm]
        parts += [key.train for key in self._trained_models]
        return sorted({part for part in parts if part.frontend == frontend})

    def parts_used(self) -> list[tuple[str, str]]:
        """The (set, part) pairs whose audio or words some system needs."""
        enhanced = {(part.set, part.name) for name in self.frontend_names() for part in self.parts_through(name)}
        read = {(key.model.training, part) for key in self.rows if key.uses_lm for part in ("train", "dev")}
        return sorted(enhanced | read)

"""The front-ends, models and features that an experiment's entries stand for, and the sweeps among its rows."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from farfield.experiment.sweeps import FEATURES, FRONTEND, MODEL, Given, Kind, Variant, names_of, variants_of
from farfield.frontend.shared_blocks import Opening, longest_opening
from farfield.recognisers.keys import SystemKey
from farfield.recognisers.plan import Catalogue
from farfield.settings import Confs


class Variants:
    """Those of one kind. All that are written inline are named together, as a name must tell each from the others."""

    def __init__(self, kind: Kind, confs: Confs[Any], every: Iterable[Given]) -> None:
        self._confs = confs
        self._names: dict[str, list[str]] = {}  # by what was given
        self.swept: dict[str, Variant] = {}
        found = [(repr(given), variant) for given in every for variant in variants_of(kind, given)]
        for (given, variant), name in zip(found, names_of(kind, [variant for _, variant in found]), strict=True):
            confs.put(name, kind.parse(name, variant.content, variant.origin), variant.origin)
            self._names.setdefault(given, []).append(name)
            if variant.swept:
                self.swept.setdefault(name, variant)

    def names(self, given: Iterable[Given]) -> list[str]:
        """The names under which the catalogue has them."""
        each = (self._names.get(repr(one)) or [self._confs.add(str(one))] for one in given)
        return list(dict.fromkeys(name for names in each for name in names))

    def family(self, name: str) -> str:
        return self.swept[name].family if name in self.swept else name


class Sweeps:
    def __init__(
        self, catalogue: Catalogue, frontends: Iterable[Given], features: Iterable[Given], models: Iterable[Given]
    ) -> None:
        self._catalogue = catalogue
        self.frontends = Variants(FRONTEND, catalogue.frontends, frontends)
        self.features = Variants(FEATURES, catalogue.features, features)
        self.models = Variants(MODEL, catalogue.models, models)

    def variants_in(self, row: SystemKey) -> dict[str, Variant]:
        """What a row has of any sweep, by its kind."""
        found = {
            "frontend": self.frontends.swept.get(row.frontend),
            "features": self.features.swept.get(row.model.features),
            "model": self.models.swept.get(row.model.name),
        }
        return {kind: variant for kind, variant in found.items() if variant}

    def sweep_of(self, row: SystemKey) -> Hashable:
        """The same for rows that differ only in swept values."""
        model, family = row.model, self.frontends.family
        trained_on = family(model.frontend) if model.frontend == row.frontend else model.frontend
        features, name = self.features.family(model.features), self.models.family(model.name)
        model = replace(model, frontend=trained_on, features=features, name=name)
        is_decoder_swept = any("decoder" in variant.values for variant in self.variants_in(row).values())
        decoder = None if is_decoder_swept else row.decoder
        return replace(row, frontend=family(row.frontend), model=model, decoder=decoder)

    def opening(self, frontend: str) -> Opening | None:
        """The first blocks that a front-end has in common with another of its sweep."""
        family, settings = self.frontends.family, self._catalogue.frontends
        others = (name for name in self.frontends.swept if name != frontend and family(name) == family(frontend))
        return longest_opening(settings[frontend], [settings[name] for name in others])

"""A trained model's folder: `model.json`, `model.npz`, `tree.npz`, and what it found in the training data.

That is `alignments.npz` and the `usage.json` of `farfield.lang.usage`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from farfield.errors import InputError
from farfield.features.pipeline import Pipeline
from farfield.features.store import Batch, FeatureSet
from farfield.files import read_record, write_record
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.state_graph import Topology, topology
from farfield.gmm.tree import roots
from farfield.lang.folder import Lang

FORMAT_VERSION, _OLDEST_VERSION = 2, 1  # version 1 normalises over all frames, and has no `usage.json`
_ALIGNMENTS_VERSION = 1


@dataclass(frozen=True)
class Model:
    phones: list[str]
    features: dict[str, Any]  # the settings of the static features
    pipeline: Pipeline
    tree: np.ndarray
    mixtures: Mixtures
    canonical: Mixtures | None = None  # from speaker-adaptive training: for features after CMLLR

    @cached_property
    def hmm(self) -> Topology:
        return topology(self.tree)

    @cached_property
    def roots(self) -> np.ndarray:
        return roots(self.tree)

    def check_features(self, features: FeatureSet) -> None:
        if (features.settings, features.streams) != (self.features, self.pipeline.streams):
            raise InputError(
                f"{features.directory}: holds {features.streams} stream(s) of {features.settings}, but the model "
                f"was trained on {self.pipeline.streams} of {self.features}"
            )

    def frames(self, features: FeatureSet, batch: Batch) -> np.ndarray:
        return features.frames(batch, self.pipeline)

    def save(self, directory: Path, training: Mapping[str, Any]) -> None:
        arrays: dict[str, Any] = {} if self.pipeline.projection is None else {"projection": self.pipeline.projection}
        for name, mixtures in (("mixtures", self.mixtures), ("canonical", self.canonical)):
            for field in fields(Mixtures) if mixtures else ():
                arrays[f"{name}.{field.name}"] = getattr(mixtures, field.name)
        np.savez(directory / "model.npz", **arrays)
        np.savez_compressed(directory / "tree.npz", tree=self.tree)
        pipeline = {name: value for name, value in vars(self.pipeline).items() if name != "projection"}
        content = {"phones": self.phones, "features": self.features, "pipeline": pipeline, "training": training}
        write_record(directory / "model.json", FORMAT_VERSION, content)

    @classmethod
    def load(cls, directory: Path, lang: Lang) -> Model:
        record = read_record(directory / "model.json", FORMAT_VERSION, _OLDEST_VERSION)
        if record["phones"] != lang.phones:
            raise InputError(f"{directory}: was trained with other phones than this lexicon has")
        with np.load(directory / "model.npz") as arrays, np.load(directory / "tree.npz") as tree:

            def mixtures(name: str) -> Mixtures:
                return Mixtures(*(arrays[f"{name}.{field.name}"] for field in fields(Mixtures)))

            pipeline = Pipeline(**record["pipeline"], projection=arrays.get("projection"))
            canonical = mixtures("canonical") if "canonical.first" in arrays else None
            return cls(record["phones"], record["features"], pipeline, tree["tree"], mixtures("mixtures"), canonical)


def read_training_summary(directory: Path) -> dict[str, Any]:
    """The model's size, and how much of the training data it aligned."""
    return dict(read_record(directory / "model.json", FORMAT_VERSION, _OLDEST_VERSION)["training"])


def write_alignments(directory: Path, alignments: Mapping[str, np.ndarray]) -> None:
    np.savez(
        directory / "alignments.npz",
        version=_ALIGNMENTS_VERSION,
        ids=np.array(list(alignments)),
        ends=np.cumsum([len(labels) for labels in alignments.values()]),
        labels=np.concatenate(list(alignments.values())),
    )


def read_alignments(directory: Path) -> dict[str, np.ndarray]:
    """Each segment's frame labels, as `farfield.gmm.tree` defines them."""
    with np.load(directory / "alignments.npz") as stored:
        if stored["version"] != _ALIGNMENTS_VERSION:
            raise InputError(
                f"{directory}: alignments of version {stored['version']}; this reads {_ALIGNMENTS_VERSION}"
            )
        return dict(zip(stored["ids"].tolist(), np.split(stored["labels"], stored["ends"][:-1]), strict=True))

"""The names by which an experiment knows its models, its rows and the speech that they take."""

from dataclasses import dataclass
from typing import NamedTuple

from farfield.choices import Decoder, Norm, Turns


class Part(NamedTuple):
    """The train, dev or test part of a set, through a front-end."""

    frontend: str
    set: str
    name: str
    turns: Turns = "given"


@dataclass(frozen=True)
class ModelKey:
    """A model. `training` names the set whose training part it learns from. One that hears audio has no features."""

    training: str
    frontend: str
    features: str
    norm: Norm
    name: str

    @property
    def train(self) -> Part:
        return Part(self.frontend, self.training, "train")


@dataclass(frozen=True)
class SystemKey:
    """A row of the results."""

    set: str
    frontend: str
    model: ModelKey
    adaptation: str = "none"
    decoder: Decoder | None = None  # None for a model that has no choice of them
    turns: Turns = "given"
    whole: bool = False  # scored by whole meetings, as rows with estimated turns are
    trained_for: str | None = None  # the set whose models and dev part it takes, if not its own
    on_dev: bool = False  # it decodes the dev part in place of the test part, for a sweep to pick its best

    @property
    def uses_lm(self) -> bool:
        return self.decoder != "greedy"

    @property
    def dev(self) -> Part:
        return Part(self.frontend, self.trained_for or self.set, "dev")

    @property
    def test(self) -> Part:
        return self.dev if self.on_dev else Part(self.frontend, self.set, "test", self.turns)

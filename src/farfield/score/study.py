"""What the scorer is told about an experiment: its decoded systems and how to score them."""

from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from farfield.choices import Norm
from farfield.errors import InputError
from farfield.settings import Settings, suggest

Convention = Literal["verbatim", "kaldi", "whisper", "cer"]
Rooms = Literal["", "computed", "measured"]


def metric_of(convention: str) -> str:
    return "CER" if convention == "cer" else "WER"


class ScoringSettings(Settings):
    # The first convention is the one shown in tables; wer.csv has them all.
    conventions: tuple[Convention, ...] = Field(default=("verbatim",), min_length=1)
    unit: Literal["speaker", "meeting"] = "speaker"  # what intervals and paired tests resample
    draws: int = Field(default=2000, ge=200, le=100_000)
    seed: int = Field(default=0, ge=0)
    margin: float = Field(default=2.0, gt=0)  # the gap in WER, in points, that a claim of "no difference" allows

    @field_validator("conventions")
    @classmethod
    def _each_once(cls, conventions: tuple[Convention, ...]) -> tuple[Convention, ...]:
        return tuple(dict.fromkeys(conventions))


class SweepPoint(Settings):
    """A row's place in a sweep."""

    sweep: int  # the same for rows that differ only in `values`; counted from 1 through the study
    name: str  # of what is swept, such as "wpe+delay_and_sum"
    values: dict[str, Any]  # by setting, such as {"wpe.taps": 5}; a value is anything that JSON can hold
    dev_wer: float | None = None  # per cent, under the first convention; None without a dev part
    picked: bool = False  # whether it has the sweep's fewest errors on dev


class System(Settings):
    """One decode of one test set: a row of the results."""

    set: str
    frontend: str
    features: str = "plp"
    norm: Literal[Norm, ""] = "cmvn"  # empty where it is not known
    model: str = "tri"
    adaptation: str = "none"
    lm: str = ""
    oracle: str = ""  # knowledge that a real system would lack, such as "supervised adaptation"
    trained_on: str = ""  # the front-end whose model was used; empty means this row's own
    microphones: int | None = None
    intermediate: bool = False  # a row for an earlier training stage
    test: Path  # the supervision manifest
    decode: Path  # the folder of hypotheses
    turns: Literal["given", "estimated"] = "given"
    diarizer: str = ""  # the name of what estimated them
    decoded: Path | None = None  # the manifest of the turns that were decoded; with it, whole meetings are scored
    diarized: Path | None = None  # the turns for DER, if they were padded or joined to be decoded
    enhanced: dict[str, Path] = Field(default_factory=dict)  # the front-end's output folder, by meeting
    signal: list[Path] = Field(default_factory=list)  # folders of SDR and STOI by segment
    oov_rate: float | None = None  # per cent of the test words
    perplexity: float | None = None  # on dev
    settings: dict[str, Any] = Field(default_factory=dict)  # anything behind the row that JSON can hold
    seconds: dict[str, float] = Field(default_factory=dict)  # CPU time by stage
    swept: SweepPoint | None = None
    external: Literal["", "hypotheses", "audio"] = ""  # what was made elsewhere; `frontend` is then that system's name

    @model_validator(mode="after")
    def _estimated_turns_are_named(self) -> Self:
        if self.turns == "estimated" and not self.decoded:
            raise ValueError("estimated turns need their manifest, as `decoded`")
        return self

    @property
    def lost_on_dev(self) -> bool:
        """Such a row is never named the best, as that would be tuning on the test set."""
        return bool(self.swept and self.swept.dev_wer is not None and not self.swept.picked)


class Study(Settings):
    corpus: str
    simulated: bool
    rooms: Rooms = ""  # of simulated audio, where that is known
    real_ami: bool = False  # only then are the paper's figures shown
    estimated_classes: bool = False  # from localisation tracks, and not annotated
    command: str = ""
    scoring: ScoringSettings = Field(default_factory=ScoringSettings)
    supervisions: Path | None = None  # the whole prepared corpus
    notes: list[str] = Field(default_factory=list)
    systems: list[System] = Field(min_length=1)

    @property
    def metric(self) -> str:
        return metric_of(self.scoring.conventions[0])

    @property
    def simulation(self) -> str:
        return f"simulated, {self.rooms} rooms" if self.rooms else "simulated"

    @property
    def origin(self) -> str:
        """The corpus, as it is named beside every result."""
        return f"{self.corpus} ({self.simulation})" if self.simulated else self.corpus

    def title_of(self, set_name: str) -> str:
        """A set with its corpus, unless it is the whole of it."""
        return self.origin if set_name == self.corpus else f"{set_name}, {self.origin}"


def scoring_under(convention: str) -> ScoringSettings:
    """The default settings, for a convention that a user typed."""
    for known in get_args(Convention):
        if convention.lower() == known:
            return ScoringSettings(conventions=(known,))
    raise InputError(f"no convention named '{convention}'; {suggest(convention, get_args(Convention))}")


def lone_decode(test: Path, decode: Path, simulated: bool, scoring: ScoringSettings) -> Study:
    """A study of one decode folder, of which nothing is known but its name."""
    manifest = test.absolute()
    system = System(
        set=manifest.parent.name or "test",
        frontend=decode.absolute().name,
        features="",
        norm="",
        model="",
        adaptation="",
        test=test,
        decode=decode,
    )
    return Study(corpus=manifest.name.split(".")[0], simulated=simulated, scoring=scoring, systems=[system])

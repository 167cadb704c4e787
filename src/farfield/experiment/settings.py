"""An experiment file: a corpus, its sets, and the systems to compare on them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from farfield.choices import Decoder, Norm, Turns
from farfield.corpus import ami
from farfield.corpus.manifests import Speakers
from farfield.corpus.own.split import Split
from farfield.corpus.sets import SetName, SetSettings
from farfield.corpus.wording import TextForm
from farfield.errors import InputError
from farfield.jobs.slurm import SlurmSettings
from farfield.recognisers.plan import RecognitionSettings
from farfield.score.study import ScoringSettings
from farfield.settings import Settings, parse_settings, read_yaml
from farfield.simulate.settings import SimulationSettings

Item = TypeVar("Item")
OneOrMore = Annotated[
    tuple[Item, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given), Field(min_length=1)
]


class DownloadSettings(Settings):
    url: str = ami.BASE_URL
    meetings: tuple[str, ...] | None = None  # None: all


class CorpusSettings(Settings):
    """Simulated, downloaded, or neither: then `--corpus` names it."""

    name: str
    simulate: SimulationSettings | None = None
    needs_speech: bool = False  # simulate from `--speech` only
    needs_responses: bool = False  # simulate through `--responses` only
    download: DownloadSettings | None = None
    array: str | None = "ami"  # the geometry; unset, it is the corpus's array.yaml, or AMI's for AMI's layout
    split: Split = "auto"  # how dev and test are held out of a Kaldi, Lhotse or STM corpus that lacks them
    text: TextForm = "words"  # how such a corpus's transcripts are tidied
    speakers: Speakers = "auto"  # auto: one a recording in AMI's layout, else as the corpus names them
    run_commands: bool = False  # those in wav.scp or in manifests that cannot be read without running them
    strict_head_gestures: bool = False
    paper_meetings: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.simulate and self.download:
            raise ValueError("give 'simulate' or 'download', not both")
        return self


class SystemGrid(Settings):
    """Every combination of its lists is a system."""

    frontend: OneOrMore[str]
    set: OneOrMore[SetName] | None = None  # None: all of the experiment's
    features: OneOrMore[str] | None = None  # None: plp for a GMM, and a network's own
    norm: OneOrMore[Norm] = ("cmvn",)
    model: OneOrMore[str] = ("tri",)
    adaptation: OneOrMore[str] = ("none",)
    decoder: OneOrMore[Decoder] | None = None  # for CTC models; None: the model's own
    trained_on: str | None = None  # decode with this front-end's model, and train none
    trained_for: SetName | None = None  # decode with this set's models and dev part
    turns: OneOrMore[Turns] = ("given",)

    @model_validator(mode="after")
    def _check_turns(self) -> Self:
        if "estimated" in self.turns and self.set and set(self.set) != {"official"}:
            raise ValueError("'turns: estimated' decodes whole meetings, which only the set 'official' has")
        return self

    def sets(self, experiments: tuple[SetName, ...]) -> tuple[SetName, ...]:
        return self.set or (("official",) if "estimated" in self.turns else experiments)


class Experiment(RecognitionSettings):
    corpus: CorpusSettings
    sets: SetSettings = Field(default_factory=SetSettings)
    systems: tuple[SystemGrid, ...] = Field(min_length=1)
    diarizer: str = "default"  # for `turns: estimated`: a name in conf/diarizer, or a file
    score_earlier_models: bool = True  # a row for each training stage
    measure_signals: bool = True  # SDR and STOI, where the corpus is simulated
    classes: Literal["auto", "given", "estimated"] = "auto"  # auto: estimated, given a geometry and no classes
    scoring: ScoringSettings = Field(default_factory=ScoringSettings)
    slurm: SlurmSettings = Field(default_factory=SlurmSettings)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for grid in self.systems:
            if grid.trained_for and grid.trained_for not in self.sets.names:
                raise ValueError(f"a system is trained for {grid.trained_for}, which is not among sets.names")
            if unknown := set(grid.set or ()) - {*self.sets.names, "official"}:
                raise ValueError(f"a system is tested on {min(unknown)}, which is not among sets.names")
        if (self.device, self.gmm_device) == ("cpu", "cuda"):
            raise ValueError("'device: cpu' keeps every job off the GPU, but 'gmm_device' asks for one; drop either")
        if self.device == "cpu":
            if self.k2.device == "cuda":
                raise ValueError("'device: cpu' keeps every job off the GPU, but k2's asks for one; drop either")
            object.__setattr__(self, "k2", self.k2.model_copy(update={"device": "cpu"}))  # the model is frozen
        return self

    @property
    def sets_to_draw(self) -> SetSettings:
        """`official` costs nothing, so a system may be tested on it without making it the others' default."""
        tested = (name for grid in self.systems for name in grid.sets(self.sets.names))
        return self.sets.model_copy(update={"names": tuple(dict.fromkeys([*self.sets.names, *tested]))})

    def beside(self, corpus_dir: Path | None) -> Self:
        """A lexicon, language model or text that is not in the current folder counts from the corpus's."""

        def found(path: Path | None) -> Path | None:
            return (
                corpus_dir / path
                if path and corpus_dir and not path.exists() and (corpus_dir / path).exists()
                else path
            )

        lang = self.lang
        paths = {
            "lexicon": found(lang.lexicon),
            "arpa": found(lang.arpa),
            "extra_texts": tuple(map(found, lang.extra_texts)),
        }
        return self.model_copy(update={"lang": lang.model_copy(update=paths)})


def _read_with_includes(path: Path, including: tuple[Path, ...] = ()) -> dict[str, Any]:
    """`include` names files beside this one. Later keys replace earlier ones, except that `systems` add up."""
    if path.resolve() in including:
        raise InputError(f"{path}: includes itself")
    own = read_yaml(path)
    names = own.pop("include", None) or []
    parts = [
        _read_with_includes(path.parent / str(name), (*including, path.resolve()))
        for name in (names if isinstance(names, list) else [names])
    ]
    merged: dict[str, Any] = {}
    for part in (*parts, own):
        earlier, later = merged.get("systems"), part.get("systems")
        merged |= part
        if isinstance(earlier, list) and isinstance(later, list):
            merged["systems"] = earlier + later
    return merged


def load_experiment(path: Path) -> Experiment:
    return parse_settings(Experiment, _read_with_includes(path), path)

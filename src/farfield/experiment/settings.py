"""An experiment file: a corpus, its sets, and the systems to compare on them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from farfield.choices import Decoder, Norm, Turns
from farfield.corpus import ami
from farfield.corpus.manifests import Speakers
from farfield.corpus.own.split import Split
from farfield.corpus.sets import SetName, SetSettings
from farfield.corpus.wording import TextForm
from farfield.experiment.includes import read_with_includes
from farfield.jobs.slurm import SlurmSettings
from farfield.recognisers.plan import RecognitionSettings
from farfield.score.study import ScoringSettings
from farfield.settings import NAME_FORM, Settings, parse_settings
from farfield.simulate.settings import SimulationSettings

Item = TypeVar("Item")
OneOrMore = Annotated[
    tuple[Item, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str | dict) else given),
    Field(min_length=1),
]


def _name_or_settings(given: Any) -> Any:
    if not isinstance(given, str | dict):
        raise ValueError("expected a name, a file, or settings in braces")
    return given


Inline = Annotated[str | dict[str, Any], PlainValidator(_name_or_settings)]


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
    # How dev and test are held out of a Kaldi, Lhotse or STM corpus; pretrained is dev for a sweep, and else test.
    split: Literal[Split, "pretrained"] = "auto"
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

    frontend: OneOrMore[Inline] | None = None
    audio: Path | None = None  # in place of a front-end: a folder of audio that was enhanced elsewhere
    hypotheses: Path | None = None  # in place of a whole system: a file of its words
    name: str | None = Field(default=None, pattern=f"^{NAME_FORM}$")  # of those rows; None: the folder's or file's
    oracle: str = ""  # knowledge that such a system had, and a real one would lack
    set: OneOrMore[SetName] | None = None  # None: all of the experiment's
    features: OneOrMore[Inline] | None = None  # None: plp for a GMM, and a network's own
    norm: OneOrMore[Norm] = ("cmvn",)
    model: OneOrMore[Inline] | None = None  # None: the experiment's `default_model`
    adaptation: OneOrMore[str] = ("none",)
    decoder: OneOrMore[Decoder] | None = None  # for CTC models; None: the model's own
    trained_on: str | None = None  # decode with this front-end's model, and train none
    trained_for: SetName | None = None  # decode with this set's models and dev part
    turns: OneOrMore[Turns] = ("given",)

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if sum(one is not None for one in (self.frontend, self.audio, self.hypotheses)) != 1:
            raise ValueError("give one of 'frontend', 'audio' and 'hypotheses'")
        if self.frontend and (self.name or self.oracle):
            raise ValueError("'name' and 'oracle' are for 'audio' and 'hypotheses'; a front-end has its name inside it")
        if self.hypotheses and (others := self.model_fields_set - {"hypotheses", "name", "oracle", "set", "turns"}):
            raise ValueError(f"'hypotheses' stands for a whole system, so '{min(others)}' has no meaning beside it")
        return self

    @property
    def foreign_name(self) -> str:
        """That of the rows of `audio` or `hypotheses`."""
        path = (self.audio or self.hypotheses or Path()).absolute()
        stem = path.name if self.audio else re.sub(r"(\.seglst)?\.\w+$", "", path.name.removesuffix(".gz"))
        return self.name or re.sub(r"[^\w+-]|^[+-]", "_", stem or "_")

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
    default_model: str | None = "tri"  # for an entry that names none; None: those that --model gives
    share_blocks: bool = True  # store what the first blocks of a sweep's front-ends give, and so run them once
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


def load_experiment(path: Path) -> Experiment:
    return parse_settings(Experiment, read_with_includes(path), path)

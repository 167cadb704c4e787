"""What is kept of a run: enough to test it against another when its decodes are gone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import xxhash
from pydantic import Field, model_validator

from farfield.files import read_record, write_record
from farfield.score.study import ScoringSettings
from farfield.settings import Settings, parse_settings

FORMAT_VERSION = 1
FILE_NAME = "run.json"  # in a results folder
FINDINGS = ("training", "decoding")  # among a system's settings, but the results of its jobs
IDENTITY = ("frontend", "features", "norm", "model", "adaptation", "trained_on", "turns")


def words_digest(words: Sequence[str]) -> str:
    return xxhash.xxh32_hexdigest(" ".join(words).encode())


class KeptSegment(Settings):
    id: str
    meeting: str
    speaker: str
    movement: str
    words: int
    digest: str  # of the words as they were counted


class KeptRow(Settings):
    label: str
    identity: dict[str, str]  # by the keys of IDENTITY; it tells which row of another run is this one
    intermediate: bool
    settings: dict[str, Any]
    errors: list[int]  # by segment


class KeptSet(Settings):
    name: str
    whole: bool = False  # scored by whole meetings
    metric: str
    segments: list[KeptSegment]
    rows: list[KeptRow]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if any(len(row.errors) != len(self.segments) for row in self.rows):
            raise ValueError("each row needs an error count for each segment")
        return self


class KeptRun(Settings):
    release: str  # of farfield
    origin: str  # the corpus, as it is named beside every result
    scoring: ScoringSettings
    settings: dict[str, Any] = Field(default_factory=dict)  # those that all rows share
    sets: list[KeptSet]
    command: str = ""
    time: str = ""  # when it was scored, in ISO 8601; only in the work folder's `runs`

    @classmethod
    def load(cls, path: Path) -> Self:
        return parse_settings(cls, read_record(path, FORMAT_VERSION), path)

    def save(self, path: Path) -> None:
        write_record(path, FORMAT_VERSION, self.model_dump(mode="json"))

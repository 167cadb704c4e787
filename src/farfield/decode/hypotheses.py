"""What a recogniser heard, as stored in a decode folder."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from farfield.files import read_record, write_record

FORMAT_VERSION = 1
FILE_NAME = "hypotheses.json"


class Word(NamedTuple):
    """A word as it is scored. Times are samples from the start of the meeting.

    `written` has its case, digits and punctuation, from a model that gives them. Where one written word stands for
    several, as `$12` does, the first carries it and the others have an empty one.
    """

    text: str
    start: int
    end: int
    written: str | None = None


# By segment id. None marks a segment that failed; an empty list, one in which nothing was heard.
Hypotheses = Mapping[str, list[Word] | None]


def texts(hypotheses: Hypotheses) -> dict[str, list[str]]:
    """Without times. A segment that failed has no words."""
    return {name: [word.text for word in words or ()] for name, words in hypotheses.items()}


def equal_spans(start: int, end: int, count: int) -> list[tuple[int, int]]:
    """For words whose own times are not known."""
    return list(pairwise(start + (end - start) * index // max(count, 1) for index in range(count + 1)))


def write_hypotheses(decode_dir: Path, hypotheses: Hypotheses) -> None:
    stored = {
        name: None if words is None else [word[:3] if word.written is None else word for word in words]
        for name, words in hypotheses.items()
    }
    write_record(decode_dir / FILE_NAME, FORMAT_VERSION, {"segments": stored})


def read_hypotheses(decode_dir: Path) -> Hypotheses:
    stored = read_record(decode_dir / FILE_NAME, FORMAT_VERSION)["segments"]
    return {name: None if words is None else [Word(*word) for word in words] for name, words in stored.items()}


def write_summary(decode_dir: Path, summary: Mapping[str, Any]) -> None:
    """Store the weights that were used, and how often adaptation backed off."""
    write_record(decode_dir / "decode.json", FORMAT_VERSION, summary)


def read_summary(decode_dir: Path) -> dict[str, Any]:
    return read_record(decode_dir / "decode.json", FORMAT_VERSION)

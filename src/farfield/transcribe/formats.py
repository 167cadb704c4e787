"""A transcript, and the kinds of file that it is written to."""

import html
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from farfield.audio import SAMPLE_RATE
from farfield.decode.hypotheses import Word
from farfield.errors import InputError
from farfield.files import atomic_file

FORMAT_VERSION = 1
_MARKUP = re.compile(r"[<>{]|&#?\w+;")


class Line(NamedTuple):
    """Times are samples. `speaker` is None where nobody said who speaks."""

    speaker: str | None
    start: int
    end: int
    words: list[Word]
    failed: bool = False

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def attributed(self) -> str:
        return f"{self.speaker}: {self.text}".rstrip() if self.speaker else self.text


class Transcript(NamedTuple):
    recording: str
    lines: list[Line]


def _seconds(samples: int) -> str:
    """To the millisecond, or a digit more where a given time has one."""
    return f"{samples / SAMPLE_RATE:.4f}".removesuffix("0")


def _field(name: str) -> str:
    """A name that stays one field, and cannot open a comment."""
    return re.sub(r"\s|^[;#]", "_", name)


def _stm_words(text: str) -> str:
    """STM has an escape for its word tags, but none for an alternation. An empty label keeps `<unk>` a word."""
    text = text.replace(";", "\\;").replace("{", "[").replace("}", "]")
    return f"<> {text}" if text.startswith("<") else text


def _cue(text: str) -> str:
    """Players read `<b>` and `{\\an8}` as markup, and `-->` as a cue's times."""
    return html.escape(text, quote=False).replace("{", "{\N{WORD JOINER}") if _MARKUP.search(text) else text


def _txt(transcript: Transcript) -> Iterator[str]:
    for line in transcript.lines:
        yield f"{_seconds(line.start)} {_seconds(line.end)} {line.attributed}" if line.speaker else line.text


def _stm(transcript: Transcript) -> Iterator[str]:
    for line in transcript.lines:
        times = f"{_seconds(line.start)} {_seconds(line.end)}"
        speaker = _field(line.speaker or "unknown")
        yield f"{_field(transcript.recording)} 1 {speaker} {times} {_stm_words(line.text)}".rstrip()


def _ctm(transcript: Transcript) -> Iterator[str]:
    for word in sorted((word for line in transcript.lines for word in line.words), key=lambda word: word.start):
        yield f"{_field(transcript.recording)} 1 {_seconds(word.start)} {_seconds(word.end - word.start)} {word.text}"


def _srt(transcript: Transcript) -> Iterator[str]:
    def clock(samples: int) -> str:
        seconds, milliseconds = divmod(round(1000 * samples / SAMPLE_RATE), 1000)
        return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d},{milliseconds:03d}"

    for number, line in enumerate(transcript.lines, start=1):
        yield f"{number}\n{clock(line.start)} --> {clock(line.end)}\n{_cue(line.attributed)}\n"


def _json(transcript: Transcript) -> Iterator[str]:
    def times(item: Line | Word) -> dict[str, float]:
        return {"start": float(_seconds(item.start)), "end": float(_seconds(item.end))}

    segments = [
        {"speaker": line.speaker, **times(line), "text": line.text, "failed": line.failed}
        | {"words": [{"word": word.text, **times(word)} for word in line.words]}
        for line in transcript.lines
    ]
    content = {"version": FORMAT_VERSION, "recording": transcript.recording, "segments": segments}
    yield json.dumps(content, ensure_ascii=False, indent=1)


_FORMATS: dict[str, Callable[[Transcript], Iterator[str]]] = {
    ".txt": _txt,
    ".stm": _stm,
    ".ctm": _ctm,
    ".srt": _srt,
    ".json": _json,
}


def check_output(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise InputError(f"{path}: the output is a file whose ending gives its format: {', '.join(_FORMATS)}")


def write_transcript(path: Path, transcript: Transcript) -> None:
    with atomic_file(path) as temporary:
        lines = _FORMATS[path.suffix.lower()](transcript)
        temporary.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

"""The kinds of file that a transcript is written to.

Those for people have the words as the model writes them, and those for scorers have the plain ones.
"""

import html
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from farfield.audio import to_samples
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.files import atomic_file
from farfield.frontend.rttm import format_rttm
from farfield.transcribe.subtitles import Cue, cues
from farfield.transcribe.transcript import TimedWord, Transcript, TranscriptSegment

FORMAT_VERSION = 2
_MARKUP = re.compile(r"[<>{]|&#?\w+;")
_UNKNOWN = "unknown"


def _seconds(time: float) -> str:
    """To the millisecond, or a digit more where a given time has one."""
    return f"{time:.4f}".removesuffix("0")


def _field(name: str) -> str:
    """A name that stays one field, and cannot open a comment."""
    return re.sub(r"\s|^[;#]", "_", name)


def _stm_words(text: str) -> str:
    """STM has an escape for its word tags, but none for an alternation. An empty label keeps `<unk>` a word."""
    text = text.replace(";", "\\;").replace("{", "[").replace("}", "]")
    return f"<> {text}" if text.startswith("<") else text


def _txt(transcript: Transcript) -> Iterator[str]:
    for one in transcript.segments:
        named = one.speaker and transcript.shows_speakers
        yield f"{_seconds(one.start)} {_seconds(one.end)} {one.speaker}: {one.text}".rstrip() if named else one.text


def _stm(transcript: Transcript) -> Iterator[str]:
    for one in transcript.segments:
        times, speaker = f"{_seconds(one.start)} {_seconds(one.end)}", _field(one.speaker or _UNKNOWN)
        yield f"{_field(transcript.recording)} 1 {speaker} {times} {_stm_words(one.plain)}".rstrip()


def _ctm(transcript: Transcript) -> Iterator[str]:
    rows = []
    for word in transcript.words:
        step = (word.end - word.start) / len(parts := word.plain.split(" "))
        rows += [(word.start + step * index, step, part) for index, part in enumerate(parts)]
    for start, duration, text in sorted(rows, key=lambda row: row[0]):
        yield f"{_field(transcript.recording)} 1 {_seconds(start)} {_seconds(duration)} {text}"


def _rttm(transcript: Transcript) -> Iterator[str]:
    """Scorers refuse a turn without length."""
    for one in transcript.segments:
        if (end := to_samples(round(one.end, 3))) > (start := to_samples(round(one.start, 3))):
            turn = Segment("", _field(transcript.recording), _field(one.speaker or _UNKNOWN), start, end, "")
            yield format_rttm([turn]).rstrip()


def _seglst(transcript: Transcript) -> Iterator[str]:
    """MeetEval's list of segments. Names are those of the STM and RTTM files, so that any of them can be paired."""
    segments = [
        {"session_id": _field(transcript.recording), "speaker": _field(one.speaker or _UNKNOWN)}
        | {"start_time": round(one.start, 4), "end_time": round(one.end, 4), "words": one.plain}
        for one in transcript.segments
    ]
    yield json.dumps(segments, ensure_ascii=False, indent=1)


def _cue_times(cue: Cue, mark: str) -> str:
    def clock(time: float) -> str:
        seconds, milliseconds = divmod(round(1000 * time), 1000)
        return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{mark}{milliseconds:03d}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"


def _srt(transcript: Transcript) -> Iterator[str]:
    """Players read `<b>` and `{\\an8}` as markup and `-->` as a cue's times, but most show `&amp;` as it is."""
    for number, cue in enumerate(cues(transcript), start=1):
        if _MARKUP.search(text := "\n".join(cue.lines)):
            text = html.escape(text, quote=False).replace("{", "{\N{WORD JOINER}")
        yield f"{number}\n{_cue_times(cue, ',')}\n{text}\n"


def _vtt(transcript: Transcript) -> Iterator[str]:
    yield "WEBVTT\n"
    for cue in cues(transcript):
        yield _cue_times(cue, ".")
        yield html.escape("\n".join(cue.lines), quote=False) + "\n"


def _json(transcript: Transcript) -> Iterator[str]:
    def times(item: TranscriptSegment | TimedWord) -> dict[str, float]:
        return {"start": round(item.start, 4), "end": round(item.end, 4)}

    segments = [
        {"speaker": one.speaker, **times(one), "text": one.text, "plain": one.plain, "failed": one.failed}
        | {"words": [{"word": word.text, **times(word), "plain": word.plain} for word in one.words]}
        for one in transcript.segments
    ]
    content = {"version": FORMAT_VERSION, "recording": transcript.recording, "segments": segments}
    yield json.dumps(content, ensure_ascii=False, indent=1)


_FORMATS: dict[str, Callable[[Transcript], Iterator[str]]] = {  # an ending stands before any that it ends in
    ".txt": _txt,
    ".srt": _srt,
    ".vtt": _vtt,
    ".stm": _stm,
    ".ctm": _ctm,
    ".rttm": _rttm,
    ".seglst.json": _seglst,
    ".json": _json,
}
ENDINGS = tuple(_FORMATS)


def ending_of(path: Path) -> str:
    """Refuses a path that no transcript can be written to."""
    name = path.name.lower()
    if path.is_dir() or not (fitting := [one for one in ENDINGS if name.endswith(one) or f".{name}" == one]):
        raise InputError(f"{path}: the output is a file whose ending gives its format: {', '.join(ENDINGS)}")
    return fitting[0]


def write_transcript(path: Path, transcript: Transcript) -> None:
    lines = _FORMATS[ending_of(path)](transcript)
    with atomic_file(path) as temporary:
        temporary.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

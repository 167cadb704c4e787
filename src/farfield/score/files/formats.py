"""STM, CTM, SegLST and RTTM files, each read as the lines of an STM file."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from farfield.audio import SAMPLE_RATE
from farfield.corpus import stm
from farfield.corpus.stm import StmLine
from farfield.corpus.tables import Problems, cells_of, parse_number, parse_seconds, read_rows
from farfield.errors import InputError
from farfield.files import open_text
from farfield.frontend.rttm import read_rttm

Format = Literal["Kaldi text", "STM", "CTM", "SegLST", "RTTM"]

KALDI: Format = "Kaldi text"
_BY_ENDING: dict[str, Format] = {".stm": "STM", ".ctm": "CTM", ".json": "SegLST", ".seglst": "SegLST", ".rttm": "RTTM"}
_REFUSED_ENDINGS = {".srt", ".vtt", ".jsonl", ".trn"}
_BY_EVERY_LINE: dict[Format, re.Pattern[str]] = {
    "RTTM": re.compile(r"(?:SPEAKER|SPKR-INFO)\s.*<NA>"),
    "STM": re.compile(r"(?:\S+\s+){3,7}\d+[.,]\d+\s+\d+[.,]\d+(?!\S)"),
    "CTM": re.compile(r"\S+\s+\S+\s+\d+[.,]\d+\s+\d+[.,]\d+\s+\S+(?:\s+\S+)?$"),
}
_CTM_FORM = "recording channel start duration word [confidence]"
_FRAME_SLIP = 0.05  # seconds by which a word may end before it starts, as some do in SCTK's own examples
_ALTERNATION_TAGS = ("<ALT_BEGIN>", "<ALT>", "<ALT_END>")
_SEGLST_FORM = "a list of objects with session_id, speaker, start_time, end_time and words"


class TimedFile(NamedTuple):
    path: Path
    format: Format
    lines: list[StmLine]

    @property
    def has_times(self) -> bool:
        """Whether the lines have times, which SegLST may leave out."""
        return all(math.isfinite(line.end) for line in self.lines)

    @property
    def by_word(self) -> bool:
        """Whether a line is a word and no turn."""
        single = self.format == "SegLST" and all(len(line.text.split()) < 2 for line in self.lines)
        return self.format == "CTM" or single


def format_of(path: Path) -> Format:
    """A file's format, by its ending or else by its lines. A pipe can be read only once, and is taken for Kaldi's."""
    if (ending := Path(path.name.lower().removesuffix(".gz")).suffix) in _REFUSED_ENDINGS:
        raise InputError(f"{path}: a {ending} file cannot be scored; give Kaldi text, STM, CTM, SegLST or RTTM")
    if ending in _BY_ENDING or not path.is_file():
        return _BY_ENDING.get(ending, KALDI)
    rows = read_rows(path, stm.FORM)
    fitting = (name for name, form in _BY_EVERY_LINE.items() if rows and all(form.match(line) for _, line in rows))
    return next(fitting, KALDI)


def _line(where: str, recording: str, channel: str, speaker: str, start: float, end: float, text: str) -> StmLine:
    recording, speaker = (unicodedata.normalize("NFC", name.strip()) for name in (recording, speaker))
    return StmLine(where, recording, channel, speaker, start, end, (), [text] if text else [], ignored=False)


def _ctm_word(fields: list[str], where: str) -> StmLine:
    """A word's speaker is the eighth field where there is one, as in NIST's evaluations, and else its channel."""
    confidence = fields[5].strip("<>").upper() if len(fields) > 5 else "NA"
    if not 5 <= len(fields) <= 8 or (confidence != "NA" and math.isnan(parse_number(confidence))):
        raise InputError(f"{where}: expected '{_CTM_FORM}'; if a name holds spaces, put tabs between fields")
    start = parse_seconds(fields[2], "start", where)
    end = start if -_FRAME_SLIP <= parse_number(fields[3]) < 0 else start + parse_seconds(fields[3], "duration", where)
    speaker = fields[7] if len(fields) == 8 else fields[1]
    return _line(where, fields[0], fields[1], speaker, start, end, stm.plain_word(fields[4]))


def _alternation(options: list[list[StmLine]]) -> Iterator[StmLine]:
    """One line for all the alternatives, if any has a word."""
    if words := [word for option in options for word in option]:
        choices: list[stm.Transcript] = [[word.text for word in option] for option in options]
        start, end = min(word.start for word in words), max(word.end for word in words)
        yield words[0]._replace(start=start, end=end, transcript=[choices])


def _read_ctm(path: Path, problems: Problems) -> Iterator[StmLine]:
    options: list[list[StmLine]] = []  # of the alternation that is open
    for number, line in read_rows(path, _CTM_FORM):
        where, cells = f"{path}:{number}", cells_of(line)
        fields = cells if len(cells) >= 5 and not math.isnan(parse_number(cells[3])) else line.split()
        tag = next((field.upper() for field in fields[4:] if field.upper() in _ALTERNATION_TAGS), "")
        with problems.noting():
            if tag and bool(options) == (tag == "<ALT_BEGIN>"):
                raise InputError(f"{where}: {tag} is out of place; expected {', '.join(_ALTERNATION_TAGS)} in turn")
            if tag == "<ALT_END>":
                yield from _alternation(options)
                options = []
            elif tag:
                options.append([])
            elif options:
                options[-1].append(_ctm_word(fields, where))
            else:
                yield _ctm_word(fields, where)
    if options:
        problems.refuse()
        raise InputError(f"{path}: ends before the <ALT_END> of its last <ALT_BEGIN>")


def _seglst_line(item: Any, where: str, timed: bool) -> StmLine:
    if not isinstance(item, dict):
        raise InputError(f"{where}: is no object; expected {_SEGLST_FORM}")
    for key in ("session_id", "words", "speaker", *(("start_time", "end_time") if timed else ())):
        if key not in item:
            raise InputError(f"{where}: lacks '{key}'; expected {_SEGLST_FORM}")
        if type(item[key]) not in (str, int, float):
            raise InputError(f"{where}: '{key}' is {json.dumps(item[key])[:40]}; expected a text or a number")
    start, end = 0.0, math.inf
    if timed:
        start, end = (parse_seconds(str(item[key]), key, where) for key in ("start_time", "end_time"))
    if end < start:
        raise InputError(f"{where}: ends at {end:g}, before its start at {start:g}")
    return _line(where, str(item["session_id"]), "1", str(item["speaker"]), start, end, str(item["words"]))


def _read_seglst(path: Path, problems: Problems) -> Iterator[StmLine]:
    with open_text(path) as file:
        text = file.read()
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}); SegLST is {_SEGLST_FORM}") from None
    if not isinstance(items, list):
        raise InputError(f"{path}: not SegLST, {_SEGLST_FORM}; farfield transcribe writes that to NAME.seglst.json")
    timed = any(isinstance(item, dict) and item.keys() & {"start_time", "end_time"} for item in items)
    for number, item in enumerate(items, start=1):
        with problems.noting():
            yield _seglst_line(item, f"{path}: segment {number}", timed)


def _read_rttm(path: Path) -> Iterator[StmLine]:
    for turns in read_rttm(path).values() if read_rows(path) else ():  # a diariser may find nobody
        for turn in turns:
            yield _line(
                str(path), turn.meeting, "1", turn.speaker, turn.start / SAMPLE_RATE, turn.end / SAMPLE_RATE, ""
            )


def read_timed(path: Path, form: Format) -> TimedFile:
    problems = Problems()
    if form == "STM":
        lines = stm.read_stm(path, problems, instants=True)
    elif form == "RTTM":
        lines = list(_read_rttm(path))
    else:
        lines = list((_read_ctm if form == "CTM" else _read_seglst)(path, problems))
    problems.refuse()
    return TimedFile(path, form, lines)

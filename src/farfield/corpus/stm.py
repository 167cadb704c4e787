"""NIST's STM transcripts, as SCTK defines them. Beyond that, a speaker's name may hold spaces."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from farfield.corpus.manifests import UNLABELLED
from farfield.corpus.tables import Problems, cells_of, parse_number, parse_seconds, parse_span, read_rows, stream_lines
from farfield.errors import InputError

# Words and alternations. An alternation is a list of such transcripts.
Transcript = list["str | list[Transcript]"]

FORM = "recording channel speaker start end [<class>] words"
MAX_NESTING = 20
_MAX_NAME_WORDS = 5
NUMBERED_SPEAKER = re.compile(r"speaker|spkr?|talker|participant|person|sprecher|locuteur|hablante", re.IGNORECASE)
_LABELS = re.compile(r"<([^<>\s]*(?:(?<=,) +[^<>\s]+)*)>(?!\S)")
_NOISE = re.compile(r"\W+|unk\w*|sil\w*|\w*noise|laugh\w*|cough|breath|music|pname|inaudible|unintelligible|hes", re.I)
_TOKEN = re.compile(r"\{[^\s{}/]+\}|[{}]|[^\s{}]+")  # {noise} is a tag, and no alternation
_WORD_TAGS = re.compile(r"(?<!\\);.*")


class StmLine(NamedTuple):
    where: str  # file:line
    recording: str
    channel: str
    speaker: str
    start: float  # seconds
    end: float
    labels: tuple[str, ...]
    transcript: Transcript
    ignored: bool  # the time is out of bounds for scoring

    @property
    def text(self) -> str:
        return " ".join(first_choices(self.transcript))

    @property
    def label(self) -> str:
        """One class for the whole list."""
        return ",".join(self.labels) or UNLABELLED

    @property
    def is_turn(self) -> bool:
        return not self.ignored and self.speaker.lower() != "inter_segment_gap"


def first_choices(transcript: Transcript) -> Iterator[str]:
    for item in transcript:
        yield from [item] if isinstance(item, str) else first_choices(item[0])


def plain_word(token: str) -> str:
    """`word;tag` is `word`, and `@` is no word."""
    word = _WORD_TAGS.sub("", token).replace("\\;", ";")
    return "" if word == "@" else word


def parse_transcript(text: str, where: str) -> Transcript:
    """`{ a / b c / @ }` is a choice, where `@` is no word; `(uh)` may be left out."""
    opened: list[list[Transcript]] = [[[]]]
    for token in _TOKEN.findall(text):
        if token == "{":
            opened[-1][-1].append(alternation := [Transcript()])
            opened.append(alternation)
        elif token == "}":
            opened.pop()
        else:
            for piece in re.split("(/)", token) if len(opened) > 1 else [token]:
                if piece == "/" and len(opened) > 1:
                    opened[-1].append([])
                elif word := plain_word(piece):
                    optional = re.fullmatch(r"\(([^()]+)\)", word)
                    opened[-1][-1].append([[optional[1]], []] if optional else word)
        if not 0 < len(opened) <= MAX_NESTING:
            break
    if len(opened) != 1:
        raise InputError(f"{where}: the braces do not pair up, or lie over {MAX_NESTING} deep; expected {{ a / b }}")
    return opened[0][0]


def _ends_in_number(fields: list[str]) -> bool:
    """Whether the line can be read as `recording channel Ann 2 start end`."""
    if len(fields) < 6 or not (fields[3].isdecimal() and parse_number(fields[4]) < parse_number(fields[5])):
        return False
    return bool(NUMBERED_SPEAKER.fullmatch(fields[2])) or not (fields[4].isdecimal() or fields[5].isdecimal())


def _fields(line: str, numbered: set[str], where: str) -> list[str]:
    """Recording, channel, speaker, start, end and the rest."""
    cells, fields = cells_of(line), line.split()
    if len(cells) >= 5 and re.match(r"[-+.,]?\d", cells[4]) and " " not in cells[1]:
        return [*cells[:5], " ".join(cells[5:])]
    if len(fields) < 5:
        raise InputError(f"{where}: expected 'recording channel speaker start end words'")
    after_name = (i for i in range(3, min(len(fields) - 1, 3 + _MAX_NAME_WORDS)) if re.match(r"\W?\d", fields[i]))
    times = next(after_name, 3)
    if times > 3 and not parse_number(fields[times]) < parse_number(fields[times + 1]):
        times = 3
    if _ends_in_number(fields):
        if fields[2] not in numbered and not NUMBERED_SPEAKER.fullmatch(fields[2]):
            raise InputError(
                f"{where}: '{fields[3]}' may be the start, or part of the speaker's name '{fields[2]} {fields[3]}'; "
                "put tabs between the fields"
            )
        times = 4
    return [*fields[:2], " ".join(fields[2:times]), *fields[times : times + 2], " ".join(fields[times + 2 :])]


def read_stm(path: Path, problems: Problems, instants: bool = False) -> list[StmLine]:
    """The sound lines, in the file's order. Faulty ones go to `problems`; a file that cannot be read is refused.

    With `instants`, words may take no time.
    """
    rows = [(number, unicodedata.normalize("NFC", line)) for number, line in read_rows(path, FORM)]
    shapes = Counter((fields[2], _ends_in_number(fields)) for _, line in rows if len(fields := line.split()) > 2)
    numbered = {name for name, _ in shapes if shapes[name, True] > 1 and not shapes[name, False]}
    split = {}
    for number, line in rows:
        with problems.noting():
            split[f"{path}:{number}"] = _fields(line, numbered, f"{path}:{number}")
    # A noise tag that opens the words looks like a label. It is one if it is declared, or stands among labels.
    declared = {found[1] for _, line in stream_lines(path) if (found := re.match(r';;\s*LABEL\s+"([^"]+)"', line))}
    openings = [_LABELS.match(fields[5]) for fields in split.values()]
    all_labelled = all(openings) and not all(found and _NOISE.fullmatch(found[1]) for found in openings)
    lines = []
    for (where, (recording, channel, speaker, start, end, text)), found in zip(split.items(), openings, strict=True):
        labels: tuple[str, ...] = ()
        if found and (all_labelled or found[1] in declared or not _NOISE.fullmatch(found[1])):
            labels, text = tuple(found[1].replace(",", " ").split()), text[found.end() :]
        ignored = "ignoretimesegmentinscoring" in text.lower().replace("_", "").split()  # sclite takes both spellings
        with problems.noting():
            transcript = [] if ignored else parse_transcript(text, where)
            instant = parse_number(start) == parse_number(end)
            if transcript or not instant:  # programs write gaps and turns of no length
                moment = parse_seconds(start, "start", where)
                span = (moment, moment) if instant and instants else parse_span(start, end, where)
                lines.append(StmLine(where, recording, channel, speaker, *span, labels, transcript, ignored))
    return lines

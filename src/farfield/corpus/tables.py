"""Text files of one entry a line, as Kaldi and NIST have them, and the list of what is wrong with them."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from farfield.audio.reader import MAX_HOURS
from farfield.corpus.spreadsheet import Rows, plain_rows
from farfield.errors import InputError
from farfield.files import open_text

_SHOWN = 10
MAX_LINE, MAX_UNPACKING = 10_000_000, 500  # characters; times a gzipped file's size
_NO_DATA = re.compile(
    r'"?(#(?!\d)|;;|// |```)|[\s,;"]*$|sep=.$'
)  # comments, and a spreadsheet's empty rows; #1 is a name


class Problems(list[str]):
    """Messages that begin with a file and line. Readers carry on after one, so that one pass finds them all."""

    @contextmanager
    def noting(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.append(f"{where}: {error}" if where else str(error))

    def refuse(self, advice: str = "") -> None:
        if self:
            more = [f"and {len(self) - _SHOWN:,} more problems{advice}"] if len(self) > _SHOWN else []
            raise InputError("\n".join(self[:_SHOWN] + more))


class TableLine(NamedTuple):
    where: str  # file:line
    values: list[str] | None  # what follows the key; None in a faulty line


Table = dict[str, TableLine]


def read_table(path: Path, form: str, problems: Problems, key_fields: int = 1) -> Table:
    """Lines by their first fields.

    `form` names the fields. A last one that is `path` or `words` takes the rest, and one in [brackets] may be absent.
    """
    names, table = form.split(), Table()
    counts = range(sum(not name.startswith("[") for name in names), len(names) + 1)
    limit = len(names) - 1 if names[-1] in ("path", "words") else -1
    for number, line in read_rows(path, form):
        fields = line.split(maxsplit=limit)
        if len(cells := cells_of(line)) in counts:
            fields = cells if len(fields) not in counts or len(cells) > 2 else fields
        if not line.isascii():  # some systems store accents apart from their letters, but a path is left as it is
            last = len(names) - 1 if names[-1] == "path" else len(fields)
            fields[:last] = [unicodedata.normalize("NFC", field) for field in fields[:last]]
        where, key = f"{path}:{number}", " ".join(fields[:key_fields])
        if names[-1] == "words" and len(fields) == limit:
            fields.append("")
        if key in table:
            problems.append(f"{where}: {key} is listed twice; it is already at {table[key].where}")
        elif len(fields) not in counts:
            advice = "; if a name holds spaces, put tabs between the fields" if len(fields) > len(names) else ""
            problems.append(f"{where}: expected '{form}', not {len(fields)} field(s){advice}")
            table[key] = TableLine(where, None)
        else:
            table[key] = TableLine(where, fields[key_fields:])
    return table


def stream_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, from a plain or `.gz` file of any size."""
    with open_text(path) as lines:
        room = MAX_LINE + MAX_UNPACKING * path.stat().st_size if path.suffix.lower() == ".gz" else math.inf
        for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE + 1), ""), start=1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path}:{number}: a line may have {MAX_LINE:,} characters at most")
            if (room := room - len(line)) < 0:
                raise InputError(f"{path}: unpacks to over {MAX_UNPACKING} times its size; unpack it if it is right")
            if line := line.strip():
                yield number, line


def read_rows(path: Path, form: str = "") -> Rows:
    """The lines that hold data: no comments and no header row. A spreadsheet's cells come with tabs between them."""
    rows = [(number, line) for number, line in stream_lines(path) if not _NO_DATA.match(line)]
    return plain_rows(rows, form.split(), str(path))


def cells_of(line: str) -> list[str]:
    """What stands between tabs, which alone can set off a name that holds spaces."""
    return [cell for cell in map(str.strip, line.split("\t")) if cell]


def parse_number(text: str | float) -> float:
    """The number in `text`, with a decimal point or comma; NaN if it is none."""
    try:
        return float(text.replace(",", ".") if isinstance(text, str) else text)
    except ValueError:
        return math.nan


def parse_seconds(text: str | float, what: str, where: str) -> float:
    if not 0 <= (seconds := parse_number(text)) <= MAX_HOURS * 3600:
        raise InputError(
            f"{where}: the {what} is '{text}'; expected seconds, such as 1.5, from 0 to {MAX_HOURS * 3600}"
        )
    return seconds


def parse_span(start: str | float, end: str | float, where: str) -> tuple[float, float]:
    span = parse_seconds(start, "start", where), parse_seconds(end, "end", where)
    if span[1] <= span[0]:
        raise InputError(f"{where}: expected a start and a later end, not {start} and {end}")
    return span

"""Text files of one entry a line, as Kaldi and NIST have them, and the list of what is wrong with them."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from farfield.audio.reader import MAX_HOURS
from farfield.errors import InputError

_SHOWN = 10
MAX_LINE, MAX_UNPACKING = 10_000_000, 500  # characters; times a gzipped file's size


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


class Line(NamedTuple):
    where: str  # file:line
    values: list[str] | None  # what follows the key; None in a faulty line


Table = dict[str, Line]


def read_table(path: Path, form: str, problems: Problems, key_fields: int = 1) -> Table:
    """Lines by their first fields. `form` names the fields; a last one that is `path` or `words` takes the rest."""
    names, table = form.split(), Table()
    limit = len(names) - 1 if names[-1] in ("path", "words") else -1
    for number, line in stream_lines(path):
        fields = line.split(maxsplit=limit)
        where, key = f"{path}:{number}", " ".join(fields[:key_fields])
        fields += [""] * (names[-1] == "words" and len(fields) == limit)
        if key in table:
            problems.append(f"{where}: {key} is listed twice; it is already at {table[key].where}")
        elif len(fields) != len(names):
            problems.append(f"{where}: expected '{form}', not {len(fields)} field(s)")
            table[key] = Line(where, None)
        else:
            table[key] = Line(where, fields[key_fields:])
    return table


def stream_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, from a plain or `.gz` file of any size."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            room = MAX_LINE + MAX_UNPACKING * path.stat().st_size if path.suffix.lower() == ".gz" else math.inf
            for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE + 1), ""), start=1):
                if len(line) > MAX_LINE:
                    raise InputError(f"{path}:{number}: a line may have {MAX_LINE:,} characters at most")
                if (room := room - len(line)) < 0:
                    raise InputError(
                        f"{path}: unpacks to over {MAX_UNPACKING} times its size; unpack it if it is right"
                    )
                if line := line.strip():
                    yield number, line
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: not UTF-8 text; save it as UTF-8, and end its name in .gz if it is gzipped"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def parse_seconds(text: str | float, what: str, where: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= MAX_HOURS * 3600:
        raise InputError(
            f"{where}: the {what} is '{text}'; expected seconds, such as 1.5, from 0 to {MAX_HOURS * 3600}"
        )
    return seconds


def parse_span(start: str | float, end: str | float, where: str) -> tuple[float, float]:
    span = parse_seconds(start, "start", where), parse_seconds(end, "end", where)
    if span[1] <= span[0]:
        raise InputError(f"{where}: expected a start and a later end, not {start} and {end}")
    return span

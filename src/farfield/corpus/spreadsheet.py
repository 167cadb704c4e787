"""Tables as a spreadsheet saves them: a header row, commas or semicolons, quotes, and columns in any order."""

import csv
import re
from collections.abc import Iterator, Sequence

from farfield.errors import InputError

Rows = list[tuple[int, str]]  # line number and text

_SEPARATORS, _MAX_TITLE_ROWS = "\t;,", 4
_HEADINGS = {
    "utterance": "(utt|utterance|seg|segment|file|audio)?(id|name)?|key",
    "recording": "(rec|reco|recording|meeting|session|file)(id|name)?",
    "channel": "chan|chnl|channel(id)?",
    "speaker": "(spk|spkr|speaker|talker)(id|name)?",
    "start": "(start|begin|onset)(time)?(s|sec|seconds)?",
    "end": "(end|stop)(time)?(s|sec|seconds)?",
    "words": "text|words?|transcript(ion)?|sentence|ref(erence)?|hyp(othesis)?",
    "class": "class(id|name)?|labels?|group|category|condition|movement",
    "path": "(file|audio|wav)?(path)?",
    "share": "share|overlap",
}
_HEADINGS["<class>"] = _HEADINGS["class"]  # STM's
_RTTM_HEADINGS = "s?type|subtype|dur(ation)?|ortho(graphy)?|conf(idence)?|slat|tbeg|tdur|na"
_ANY_HEADING = re.compile("|".join([*_HEADINGS.values(), _RTTM_HEADINGS, "time|s|sec|seconds"]), re.IGNORECASE)


def _cells(rows: Rows, separator: str, file: str) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell may span lines. Between tabs many programs do not quote, so there a stray quote is text."""
    reader = csv.reader((f"{line}\n" for _, line in rows), delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            yield rows[done][0], [cell.strip().replace("\n", " ") for cell in cells]
            done = reader.line_num
    except csv.Error as error:
        if separator == "\t":
            yield from ((number, line.split("\t")) for number, line in rows[done:])
            return
        raise InputError(
            f"{file}:{rows[done][0]}: a cell's quotes do not pair up, or it is too long ({error})"
        ) from None


def _columns(headings: Sequence[str], names: Sequence[str]) -> dict[str, int] | None:
    """Where each field of a form is. None unless all that are needed are named."""
    plain, columns = [re.sub(r"[\W_]", "", heading).lower() for heading in headings], dict[str, int]()
    for name in names:
        pattern = _HEADINGS.get(name.strip("[]"), name.strip("[]"))
        free = (i for i, one in enumerate(plain) if one and i not in columns.values() and re.fullmatch(pattern, one))
        if (column := next(free, None)) is not None:
            columns[name.strip("[]")] = column
        elif not name.startswith("["):
            return None
    return columns


def _by_header(rows: Rows, names: Sequence[str], file: str) -> Rows | None:
    for at, (_, header) in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        for separator in _SEPARATORS:
            headings = header.split(separator)
            titles = all(len(list(filter(None, line.split(separator)))) < len(names) for _, line in rows[:at])
            if titles and len(headings) > 1 and (columns := _columns(headings, names)):
                table = []
                for number, cells in _cells([row for row in rows[at:] if row[1] != header], separator, file):
                    if len(cells) >= len(headings) and columns.get("words") == len(headings) - 1:
                        cells[columns["words"]] = separator.join(cells[columns["words"] :])  # it was not quoted
                    own = {name: cells[column] for name, column in columns.items() if column < len(cells)}
                    own |= {name: f"<{cell.strip('<>')}>" for name, cell in own.items() if name.startswith("<")}
                    table.append((number, "\t".join(own.values()).strip() if len(cells) > 1 else cells[0]))
                return table
    return None


def plain_rows(rows: Rows, names: Sequence[str], file: str) -> Rows:
    """The rows without a header, and with tabs between cells. A header may say where the fields `names` are."""
    if names and (table := _by_header(rows, names, file)) is not None:
        return table
    for separator in _SEPARATORS:
        first_cell = re.compile(rf'"[^"]*"{separator}' if separator == "\t" else rf'("[^"]*"|\S+?){separator}')
        # An utterance without words may lack the separator.
        split = [bool(first_cell.match(line)) for _, line in rows if separator in line or len(line.split()) > 1]
        if split and all(split):
            rows = [(number, "\t".join(cells).strip()) for number, cells in _cells(rows, separator, file)]
            break
    words = re.findall(r"[^\W_]+", header := rows[0][1]) if rows else []
    if len(words) > 1 and len(header.split()) > 1 and all(map(_ANY_HEADING.fullmatch, words)):
        return [row for row in rows if row[1] != header]  # joined files repeat it
    return rows

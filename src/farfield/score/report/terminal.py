"""Results on the terminal. Nothing heavy is imported, so a run that had nothing to do prints its table at once."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from farfield.files import read_record

FORMAT_VERSION = 1
FILE_NAME = "summary.json"
_DER_PARTS = ("missed", "false_alarm", "confused")


def _text(text: str, style: str = "") -> Text:
    """Text as it is, since users' names are neither markup nor control codes."""
    return Text("".join(character if character.isprintable() else " " for character in text), style)


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 500  # a log keeps each row on one line
    return console


def _table(first: str, columns: Iterable[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for name in columns:
        table.add_column(_text(name), justify="right", no_wrap=True)
    return table


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        _console().print(_text(line), soft_wrap=True)


def print_rows(title: str, header: list[str], rows: Iterable[list[str]], labels: int) -> None:
    """A table whose first `labels` columns are text, and the others figures."""
    table = _table(header[0], header[1:])
    for column in table.columns[1:labels]:
        column.justify, column.no_wrap, column.overflow = "left", False, "fold"
    for row in rows:
        table.add_row(*map(_text, row))
    console = _console()
    console.print()
    console.print(_text(title, "bold"), soft_wrap=True)
    console.print(table)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def _print_speaker_measures(total: Mapping[str, Any]) -> None:
    parts = (f"{_figure(total.get(f'der_{part}'))} {part.replace('_', ' ')}" for part in _DER_PARTS)
    measures = {
        "cpwer": ("cpWER", "words and their speakers"),
        "tcpwer": ("tcpWER", "the same, each word within 5 s of its time"),
        "orcwer": ("ORC-WER", "words, whoever said them" + ("" if total.get("orcwer_exact") else "; an upper bound")),
        "der": ("DER", ", ".join(parts)),
    }
    for key, (name, meaning) in measures.items():
        if key in total:
            name = name.replace("WER", "CER") if "cer" in total else name
            _console().print(f"[bold]{name:8}{_figure(total[key]):>7} %[/]  {meaning}")


def print_classes(results: Mapping[str, Mapping[str, Any]]) -> None:
    """What `farfield score` prints."""
    if "wer" in results["all"]:
        _print_word_errors(results)
    _print_speaker_measures(results["all"])


def _print_word_errors(results: Mapping[str, Mapping[str, Any]]) -> None:
    total = results["all"]
    keys = ["segments", "failed_segments", "words", "sub", "del", "ins", "wer"]
    keys += ["ci_low", "ci_high"] if total["speakers"] else []
    metric, renamed = ("CER", {"words": "characters", "wer": "cer"}) if "cer" in total else ("WER", {})
    table = _table("class", (renamed.get(key, key.removesuffix("_segments")) for key in keys))
    for name, result in results.items():
        table.add_row(_text(name), *(_figure(result[key]) for key in keys))
    console = _console()
    console.print(f"{metric} (%), {total['convention']} convention", style="bold")
    console.print(table)


def print_sets(summary: Mapping[str, Any]) -> None:
    """Each set's table, its best front-end and the verdicts on the others."""
    console = _console()
    for scored in summary["sets"]:
        table = _table("system", scored["columns"])
        for row in scored["rows"]:
            style = "bold green" if row["best"] else "dim" if row["intermediate"] else ""
            table.add_row(_text(row["label"]), *map(_text, row["cells"]), style=style)
        console.print()
        console.print(_text(scored["title"], "bold"), soft_wrap=True)
        console.print(table)
        for line in scored["findings"]:
            console.print(_text(line), soft_wrap=True)
    console.print()
    for line in summary["legend"]:
        console.print(_text(line, "dim"), soft_wrap=True)


def print_summary(results_dir: Path) -> None:
    print_sets(read_record(results_dir / FILE_NAME, FORMAT_VERSION))
    _console().print(_text(f"Report: {results_dir / 'report.html'}"), soft_wrap=True)

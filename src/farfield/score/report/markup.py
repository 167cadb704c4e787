"""The results as Markdown, and each table by itself as Markdown and LaTeX."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from farfield.score.report.document import Cell, Content, Figure, Section, Table

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # which would be options of the line break before
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{EN DASH}": "--",
        "\N{MINUS SIGN}": "$-$",
        "\N{PLUS-MINUS SIGN}": r"$\pm$",
        "\N{DAGGER}": r"\dag{}",
        "\N{DOUBLE DAGGER}": r"\ddag{}",
    }
)
_BOLD = ("strong", "good", "bad")


def escape(text: str) -> str:
    """Text that Markdown shows as it is, on one line. An underscore inside a word is no markup."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#=]|^[-+](?= )", r"\\\g<0>", text)


def _markdown_cell(cell: Cell | str) -> str:
    if isinstance(cell, str):
        return escape(cell)
    text = f"**{escape(cell.text)}**" if cell.tone in _BOLD else escape(cell.text)
    text += f" ({escape(cell.detail)})" if cell.detail else ""
    return f"{text}; paper {cell.paper}" if cell.paper else text


def markdown_table(table: Table) -> str:
    rule = ["---"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    lines = [map(escape, table.header), rule, *(map(_markdown_cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_block(block: Content) -> Iterator[str]:
    if isinstance(block, str):
        yield escape(block)
        return
    yield f"### {escape(block.title)}"
    if isinstance(block, Figure):
        yield f"![{escape(block.title)}]({block.file_name})"
    else:
        yield markdown_table(block)
    if block.note:
        yield escape(block.note)


def to_markdown(title: str, command: str, introduction: Iterable[str], sections: Iterable[Section]) -> str:
    parts = [f"# {escape(title)}", *map(escape, introduction)]
    if command:
        parts += ["Made by:", "\n".join(f"    {line}" for line in command.splitlines())]
    for section in sections:
        parts.append(f"## {escape(section.title)}")
        parts += [part for block in section.blocks for part in _markdown_block(block)]
    return "\n\n".join(parts) + "\n"


def _latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(_LATEX)
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", escaped)


def _latex_cell(cell: Cell | str) -> str:
    if isinstance(cell, str):
        return _latex(cell)
    text = rf"\textbf{{{_latex(cell.text)}}}" if cell.tone in _BOLD else _latex(cell.text)
    text += rf" {{\scriptsize ({_latex(cell.detail)})}}" if cell.detail else ""
    return rf"{text} {{\scriptsize paper {_latex(cell.paper)}}}" if cell.paper else text


def _latex_row(cells: Iterable[Cell | str]) -> str:
    return " & ".join(map(_latex_cell, cells)) + r" \\"


def latex_table(table: Table) -> str:
    """A float for `\\input`. It shrinks if it is wider than the line."""
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(f'{table.title}. {table.note}')}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        _latex_row(table.header),
        r"\midrule",
        *map(_latex_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def exports(table: Table) -> dict[str, str]:
    """The table's files, by their endings."""
    return {".md": "\n\n".join(_markdown_block(table)) + "\n", ".tex": latex_table(table)}


def file_stem(table: Table) -> str:
    return re.sub(r"[^a-z0-9]+", "-", table.title.lower())[:100].strip("-") or "table"


def write_tables(tables: Iterable[Table], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    taken: Counter[str] = Counter()
    for table in tables:
        stem = file_stem(table)
        taken[stem] += 1
        name = f"{stem}.{taken[stem]}" if taken[stem] > 1 else stem
        for ending, text in exports(table).items():
            (folder / f"{name}{ending}").write_text(text, encoding="utf-8")

"""What `farfield compare` prints."""

from pathlib import Path

from farfield.corpus.manifests import ALL
from farfield.errors import InputError
from farfield.score.history.comparison import compare_runs, shared_changes
from farfield.score.history.record import KeptRun
from farfield.score.history.store import FOLDER, kept_runs, open_kept
from farfield.score.history.wording import comparison_tables, when
from farfield.score.report.document import Cell, Table
from farfield.score.report.markup import escape, exports
from farfield.score.report.terminal import print_lines, print_rows
from farfield.settings import suggest


def _plain(cell: Cell | str) -> str:
    return cell if isinstance(cell, str) else f"{cell.text} ({cell.detail})" if cell.detail else cell.text


def _print_table(table: Table, form: str) -> None:
    if form == "text":
        print_rows(table.title, table.header, [list(map(_plain, row)) for row in table.rows], table.labels)
        print_lines([table.note] if table.note else [])
    else:
        print(exports(table)[".md" if form == "markdown" else ".tex"])


def _last_two(work_dir: Path) -> list[Path]:
    if len(kept := kept_runs(work_dir)) < 2:
        open_kept(work_dir)
        raise InputError(f"{work_dir}: is or has only one run; give a second work folder or run")
    return kept[-2:]


def print_comparison(first: Path, second: Path | None, only: str, form: str) -> None:
    paths = [first, second] if second else _last_two(first)
    old, new = runs = list(map(open_kept, paths))
    classes = {segment.movement for run in runs for scored in run.sets for segment in scored.segments} | {ALL}
    if only not in classes:
        raise InputError(f"--class {only}: neither run has such a class; {suggest(only, classes)}")
    lines = [f"{name}: {path}, {run.origin}, {when(run)}" for name, path, run in zip("AB", paths, runs, strict=True)]
    if shared := shared_changes(old, new):
        lines.append(f"For all systems: {', '.join(shared)}")
    if form == "text":
        print_lines(lines)
    else:
        print(
            "".join(f"{escape(line)}\n\n" if form == "markdown" else f"% {' '.join(line.split())}\n" for line in lines)
        )
    origin = " and ".join(dict.fromkeys(run.origin for run in runs))
    for table in comparison_tables(compare_runs(old, new, only), origin if only == ALL else f"{only}, {origin}"):
        _print_table(table, form)


def print_runs(work_dir: Path) -> None:
    if not (kept := kept_runs(work_dir)):
        raise InputError(f"{work_dir}: has no '{FOLDER}'; ./run.sh keeps each run there once it is scored")
    runs = {str(path): KeptRun.load(path) for path in kept}
    rows = [[name, when(run), run.command, str(sum(len(one.rows) for one in run.sets))] for name, run in runs.items()]
    print_rows(f"Runs of {work_dir}", ["run", "scored", "command", "rows"], rows, labels=3)

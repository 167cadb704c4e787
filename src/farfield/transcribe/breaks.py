"""Cutting a run of words into lines, where a reader would."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from farfield.transcribe.transcript import TimedWord

_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\bDr)(?<!\b\w)[.?!…。？！]\W*$")  # noqa: RUF001
_CLAUSE_END = re.compile(r"[,;:，、]\W*$")  # noqa: RUF001
_LINE_COST, _CLEAR_PAUSE = 0.6, 0.5  # the cost of a break inside a clause is 1; seconds


def _break_cost(before: TimedWord, after: TimedWord) -> float:
    cost = 0 if _SENTENCE_END.search(before.text) else 0.4 if _CLAUSE_END.search(before.text) else 1
    return cost * (1 - 0.8 * min(max(after.start - before.end, 0) / _CLEAR_PAUSE, 1))


def break_costs(words: Sequence[TimedWord]) -> list[float]:
    """How much a break before each word hurts, from 0 to 1."""
    return [0, *(_break_cost(*pair) for pair in pairwise(words))]


def cut_into_lines(
    words: Sequence[TimedWord], fullness: Callable[[Sequence[TimedWord]], float]
) -> list[Sequence[TimedWord]]:
    """Few lines of like size, which end at punctuation or pauses. Only a single word may have a `fullness` over 1."""
    breaks = break_costs(words)
    best = [(0.0, 0)]  # for each count of words: the least cost, and where its last line starts
    for end in range(1, len(words) + 1):
        choices: list[tuple[float, int]] = []
        for start in range(end - 1, -1, -1):
            if (full := fullness(words[start:end])) > 1 and choices:
                break
            choices.append((best[start][0] + breaks[start] + _LINE_COST * (1 + full**2 / 2), start))
        best.append(min(choices))
    edges = [len(words)]
    while edges[-1]:
        edges.append(best[edges[-1]][1])
    return [words[start:end] for start, end in pairwise(reversed(edges))]


def cut_by_time(words: Sequence[TimedWord], seconds: float) -> list[Sequence[TimedWord]]:
    return cut_into_lines(words, lambda line: (line[-1].end - line[0].start) / seconds)


def split_at_pauses(words: Sequence[TimedWord], seconds: float) -> list[Sequence[TimedWord]]:
    starts = [at for at in range(len(words)) if not at or words[at].start - words[at - 1].end > seconds]
    return [words[start:end] for start, end in pairwise([*starts, len(words)])]

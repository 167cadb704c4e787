"""Stretches of time within one meeting."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable


class Spans:
    """The union of half-open intervals, in samples."""

    def __init__(self, intervals: Iterable[tuple[int, int]] = ()) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []
        for start, end in sorted(intervals):
            if self.ends and start < self.ends[-1]:
                self.ends[-1] = max(self.ends[-1], end)
            elif start < end:
                self.starts.append(start)
                self.ends.append(end)

    def shared(self, start: int, end: int) -> int:
        """How much of an interval lies in the union."""
        touched = range(bisect_right(self.ends, start), bisect_left(self.starts, end))
        return sum(min(end, self.ends[index]) - max(start, self.starts[index]) for index in touched)


def shared_by_several(unions: Iterable[Spans]) -> Spans:
    """The time that lies in two or more of the unions."""
    reached, shared = 0, []
    for start, end in sorted(span for one in unions for span in zip(one.starts, one.ends, strict=True)):
        shared.append((start, min(end, reached)))
        reached = max(reached, end)
    return Spans(span for span in shared if span[0] < span[1])

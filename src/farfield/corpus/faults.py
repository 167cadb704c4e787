"""The account of what was wrong with a corpus, and of the speech that it cost."""

from collections import Counter, defaultdict
from typing import Any


class Faults:
    def __init__(self) -> None:
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._dropped: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)

    def count(self, fault: str, meeting: str, times: int = 1) -> None:
        if times:
            self._counts[fault][meeting] += times

    def drop(self, reason: str, name: str, words: int) -> None:
        """Note a segment whose words are in no manifest."""
        self._dropped[reason].append((name, words))

    def summary(self) -> dict[str, Any]:
        return {
            "faults": {
                fault: {"count": meetings.total(), "meetings": sorted(meetings)}
                for fault, meetings in sorted(self._counts.items())
            },
            "dropped_segments": {
                reason: {"count": len(lost), "words": sum(n for _, n in lost), "ids": [name for name, _ in lost]}
                for reason, lost in sorted(self._dropped.items())
            },
        }

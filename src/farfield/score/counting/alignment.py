"""Word errors between one reference and one hypothesis."""

from collections.abc import Sequence
from typing import NamedTuple

import kaldialign

# Pairs of reference and hypothesis word; "" is the missing side of a deletion or an insertion.
Alignment = list[tuple[str, str]]
_LONG = 10**8  # pairs of words; beyond it, kaldialign takes seconds and gigabytes, and cannot be interrupted


class Errors(NamedTuple):
    substitutions: int
    deletions: int
    insertions: int


def errors_in(alignment: Alignment) -> Errors:
    wrong = [(said, guess) for said, guess in alignment if said != guess]
    deletions, insertions = sum(not guess for _, guess in wrong), sum(not said for said, _ in wrong)
    return Errors(len(wrong) - deletions - insertions, deletions, insertions)


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> Errors:
    """The counts of Kaldi's `compute-wer`."""
    if len(reference) * len(hypothesis) > _LONG:
        return errors_in(align(reference, hypothesis))
    counts = kaldialign.edit_distance(reference, hypothesis)
    return Errors(counts["sub"], counts["del"], counts["ins"])


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> Alignment:
    """A cheapest alignment. It has as many errors as `count_errors`, but may split a tie among the kinds otherwise."""
    if len(reference) * len(hypothesis) > _LONG:
        from farfield.score.counting.long_alignment import align_long

        return align_long(reference, hypothesis)
    return kaldialign.align(reference, hypothesis, "")

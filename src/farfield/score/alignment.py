"""Word errors between one reference and one hypothesis."""

from collections.abc import Sequence
from typing import NamedTuple

import kaldialign

# Pairs of reference and hypothesis word; "" is the missing side of a deletion or an insertion.
Alignment = list[tuple[str, str]]


class Errors(NamedTuple):
    substitutions: int
    deletions: int
    insertions: int


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> Errors:
    """The counts of Kaldi's `compute-wer`."""
    counts = kaldialign.edit_distance(reference, hypothesis)
    return Errors(counts["sub"], counts["del"], counts["ins"])


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> Alignment:
    """A cheapest alignment. It has as many errors as `count_errors`, but may split a tie among the kinds otherwise."""
    return kaldialign.align(reference, hypothesis, "")

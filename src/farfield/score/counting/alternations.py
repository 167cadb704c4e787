"""Choosing among a reference's alternatives those that a hypothesis is nearest to."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import accumulate, groupby

import numpy as np

from farfield.corpus.stm import Transcript


def _in_phrases(transcript: Transcript) -> Transcript:
    """Neighbouring words joined, since a noise tag or a number may span several."""
    joined: Transcript = []
    for plain, items in groupby(transcript, key=lambda item: isinstance(item, str)):
        run = list(items)
        joined += [" ".join(map(str, run))] if plain else run
    return joined


def nearest_reading(transcript: Transcript, hypothesis: str, words_of: Callable[[str], Sequence[str]]) -> str:
    """The reference with the fewest errors, in the words that `words_of` counts.

    A tie goes to fewer substitutions, which sclite weighs most, and then to the earlier choice.
    """
    words_of, guessed = cache(words_of), np.array(words_of(hypothesis), dtype=object)
    error = np.int32(len(guessed) + 1)  # a substitution costs one more, and all of those less than another error
    inserted = error * np.arange(len(guessed) + 1, dtype=np.int32)

    def step(row: np.ndarray, wrong: np.ndarray) -> np.ndarray:
        """From the distances to each beginning of the hypothesis, those one word later."""
        row = np.r_[row[:1] + error, np.minimum(row[1:] + error, row[:-1] + wrong * (error + 1))]
        return np.minimum.accumulate(row - inserted) + inserted

    def forward(row: np.ndarray, item: str | list[Transcript]) -> np.ndarray:
        if isinstance(item, str):
            return reduce(step, (guessed != word for word in words_of(item)), row)
        return np.min([reduce(forward, _in_phrases(option), row) for option in item], axis=0)

    def choose(items: Transcript, before: np.ndarray, after: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Choose from the end. `after` holds the distances of what follows to each ending of the hypothesis."""
        items, phrases = _in_phrases(items), list[str]()
        for item, row in reversed(list(zip(items, accumulate(items, forward, initial=before), strict=False))):
            if isinstance(item, str):
                chosen, after = [item], reduce(step, (guessed[::-1] != word for word in words_of(item)[::-1]), after)
            else:
                costs = [(forward(row, [option]) + after[::-1]).min() for option in item]
                chosen, after = choose(item[np.argmin(costs)], row, after)
            phrases += chosen
        return phrases, after

    return " ".join(reversed(choose(transcript, inserted, inserted)[0]))

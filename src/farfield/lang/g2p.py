"""Pronunciations from spelling: an n-gram model over graphones, each a letter with the 0, 1 or 2 phones it makes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from farfield.lang.dictionary import Pronunciations
from farfield.lang.estimate import kneser_ney
from farfield.lang.ngram import ABSENT, MARKERS, START, STOP, Floats, Ids, NgramModel

ORDER = 6
BEAM = 8
ALIGNMENT_PASSES = 4
MIN_GRAPHONE_COUNT = 4  # rarer ones come from abbreviations and misalignments
WORDS_PER_BATCH = 500


def _align(letters: Ids, phones: Ids, score: Floats) -> Ids:
    """The best graphones of entries that have one shape. An entry's phones number at most twice its letters.

    `letters` is [entries, letters] and `phones` [entries, phones], counted from 1. `score[letter, first, second]` is
    a graphone's log probability, with 0 for no phone; the result, [entries, letters], holds flat indices into it.
    """
    entries, length = letters.shape
    width = phones.shape[1] + 1
    # sound[taken, j] stands for the `taken` phones that end at phone j.
    sound = np.zeros((3, width, entries), np.int64)
    sound[1, 1:] = phones.T * score.shape[2]
    sound[2, 2:] = sound[1, 1:-1] + phones.T[1:]
    offset = letters.T * score[0].size
    best = np.full((width, entries), -np.inf)
    best[0] = 0.0
    choice = np.zeros((length, width, entries), np.int8)
    for i in range(length):
        before, best = best, best + score.take(offset[i])
        for taken in (1, 2):
            option = before[:-taken] + score.take(offset[i] + sound[taken, taken:])
            # The margin sends ties, as in "ll", the same way whatever the rounding.
            choice[i, taken:][option > best[taken:] + 1e-6] = taken
            np.maximum(best[taken:], option, out=best[taken:])
    graphones = np.empty_like(letters)
    rows, j = np.arange(entries), np.full(entries, width - 1)
    for i in reversed(range(length)):
        step = choice[i, j, rows]
        graphones[:, i] = offset[i] + sound[step, j, rows]
        j -= step
    return graphones


@dataclass(frozen=True)
class LetterToSound:
    model: NgramModel
    sounds: list[tuple[str, ...]]  # of each graphone
    graphones: dict[str, Ids]  # of each letter

    @classmethod
    def train(cls, dictionary: Pronunciations) -> LetterToSound:
        shapes = defaultdict(list)
        for word, variants in dictionary.items():
            for variant in variants:
                if len(variant) <= 2 * len(word):
                    shapes[len(word), len(variant)].append((word, variant))
        alphabet = sorted(set("".join(dictionary)))
        phones = ["", *sorted(set(chain.from_iterable(chain.from_iterable(dictionary.values()))))]
        letter_ids, phone_ids = ({name: i for i, name in enumerate(names)} for names in (alphabet, phones))
        groups = [
            tuple(
                np.fromiter(map(ids.get, chain.from_iterable(side)), np.int64).reshape(len(entries), -1)
                for ids, side in zip((letter_ids, phone_ids), zip(*entries, strict=True), strict=True)
            )
            for entries in shapes.values()
        ]

        # Entries with as many phones as letters mostly pair off one to one, which seeds Viterbi training.
        counts = np.full((len(alphabet), len(phones), len(phones)), 0.01)
        for spelled, spoken in groups:
            if spelled.shape == spoken.shape:
                np.add.at(counts.ravel(), (spelled * len(phones) + spoken) * len(phones), 1.0)
        counts[:, 0, 0] = 0.1 * counts.sum(axis=(1, 2))
        for remaining in reversed(range(ALIGNMENT_PASSES)):
            every = 4 if remaining else 1
            aligned = [_align(spelled[::every], spoken[::every], np.log(counts)) for spelled, spoken in groups]
            seen = np.bincount(np.concatenate(aligned, axis=None), minlength=counts.size)
            counts = seen.reshape(counts.shape) + 0.01

        kept = np.flatnonzero(seen >= MIN_GRAPHONE_COUNT)
        token = np.full(counts.size, ABSENT)
        token[kept] = len(MARKERS) + np.arange(len(kept))
        rows = [np.pad(token[group], ((0, 0), (1, 1)), constant_values=(START, STOP)) for group in aligned]
        text = np.concatenate([group[(group != ABSENT).all(axis=1)] for group in rows], axis=None)
        letter, first, second = np.unravel_index(kept, counts.shape)
        sounds = [tuple(phones[phone] for phone in pair if phone) for pair in zip(first, second, strict=True)]
        return cls(
            kneser_ney(text, len(MARKERS) + len(kept), ORDER),
            [*[()] * len(MARKERS), *sounds],
            {alphabet[i]: token[kept[letter == i]] for i in np.unique(letter)},
        )

    def predict(self, words: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """The likeliest pronunciation of each word whose letters are all known, unless it has no sound."""
        by_length = defaultdict(list)
        for word in words:
            if word and self.graphones.keys() >= set(word):
                by_length[len(word)].append(word)
        found = {}
        for group in by_length.values():
            for start in range(0, len(group), WORDS_PER_BATCH):
                batch = group[start : start + WORDS_PER_BATCH]
                for word, path in zip(batch, self._search(batch).tolist(), strict=True):
                    if phones := tuple(phone for graphone in path for phone in self.sounds[graphone]):
                        found[word] = phones
        return found

    def _search(self, words: list[str]) -> Ids:
        """Beam search for words of one length, all at once. The result is their graphones, [words, letters + 1]."""
        owner, cost = np.arange(len(words)), np.zeros(len(words))
        paths = np.empty((len(words), 0), np.int64)
        histories = np.full((len(words), ORDER - 1), ABSENT)
        histories[:, 0] = START
        steps = [[self.graphones[letter] for letter in column] for column in zip(*words, strict=True)]
        for step in [*steps, [np.array([STOP])] * len(words)]:
            options = [step[i] for i in owner.tolist()]
            parent, token = np.repeat(np.arange(len(owner)), list(map(len, options))), np.concatenate(options)
            probability, histories = self.model.advance(histories[parent], token)
            owner, cost = owner[parent], cost[parent] - np.log(probability)
            best = np.lexsort((cost, owner))
            best = best[np.arange(len(best)) - np.searchsorted(owner, owner) < BEAM]
            owner, cost, histories = owner[best], cost[best], histories[best]
            paths = np.column_stack([paths[parent[best]], token[best]])
        return paths[np.searchsorted(owner, np.arange(len(words)))]

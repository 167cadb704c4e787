"""A recogniser of `own_corpora`'s chords that needs no training. As pretrained models do, it writes digits."""

import numpy as np
from own_corpora import ENGLISH, WORD_SAMPLES, chords

from farfield.recognisers.recogniser import Recogniser, one_by_one


def _spectrum(samples):
    spectrum = np.abs(np.fft.rfft(samples, WORD_SAMPLES)) ** 2
    return spectrum / (np.linalg.norm(spectrum) or 1)


class Chords(Recogniser):
    vocabulary: int = len(ENGLISH)  # with fewer words it makes more errors

    def load(self, folder, device):
        known = {word: _spectrum(chords(word)) for word in ENGLISH[: self.vocabulary]}

        def recognise(samples):
            pieces = map(_spectrum, np.array_split(samples, max(1, round(len(samples) / WORD_SAMPLES))))
            words = (max(known, key=lambda word: known[word] @ piece) for piece in pieces)
            return " ".join("10" if word == "red" else word for word in words)

        return one_by_one(recognise)

"""Running Parakeet's transducers, for words and their times."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.jobs.threads import ordered_map
from farfield.neural.pretrained import parakeet
from farfield.neural.pretrained.audio import in_batches
from farfield.neural.pretrained.checkpoint import read_config
from farfield.neural.pretrained.languages import alphabet_of, is_english, is_foreign, language_code, usual_alphabet
from farfield.neural.pretrained.precision import choose_precision
from farfield.neural.pretrained.transducer_search import Emitted
from farfield.neural.pretrained.writer import LEAST_TO_SWITCH, Read, Written, with_audio

_SEARCHED_AT_ONCE = 24  # utterances; a step of the search takes as long for six as for one


class _Encoded(NamedTuple):
    segment: Segment
    length: int  # samples
    frames: np.ndarray


class Transducer:
    """The model cannot be told a language. Giving one only keeps it from the alphabets that are foreign to it."""

    def __init__(
        self, folder: Path, precision: str = "auto", device: Device = "auto", language: str | None = None
    ) -> None:
        self._device, config = device, read_config(folder)
        self.precision = choose_precision(precision, self._device)
        self._language = language_code(folder, language)
        if not parakeet.is_supported(folder, config) or config.get("hidden_act", "relu") != "relu":
            raise InputError(f"{folder}: only transducers with Parakeet's layout, in one model.safetensors, can be run")
        self._network = parakeet.Parakeet(folder, self.precision, device)
        units, self._frame_shift = self._network.units, self._network.frame_shift
        tags = (index for index, piece in enumerate(units.pieces) if piece.startswith("<|"))  # as <|nospeech|>
        self._units = replace(units, ignored=(*units.ignored, *tags))
        self._barred = cache(self._foreign_units)

    def _foreign_units(self, alphabet: str | None) -> np.ndarray:
        return np.array([alphabet is not None and is_foreign(piece, alphabet) for piece in self._units.pieces])

    def tokens(self, batch: Sequence[np.ndarray], alphabet: str | None = None) -> list[list[Emitted]]:
        return self._network.search(self._network(batch), self._barred(alphabet))

    def _words(self, tokens: Sequence[Emitted], length: int) -> list[Written]:
        """A word lasts from its first letter or digit to its last: a full stop may come long after."""
        words = []
        for text, first, last in self._units.join([token.unit for token in tokens]):
            own = tokens[first : last + 1]
            own = [token for token in own if any(map(str.isalnum, self._units.pieces[token.unit]))] or own
            start, end = own[0].frame * self._frame_shift, (own[-1].frame + max(own[-1].frames, 1)) * self._frame_shift
            words.append(Written(text, min(start, length - 1), min(end, length)))
        return words

    def _write(
        self, utterances: Iterable[tuple[Segment, np.ndarray]], alphabet: str | None
    ) -> dict[Segment, list[Written]]:
        def encode(batch: list[tuple[Segment, np.ndarray]]) -> list[_Encoded]:
            frames = self._network([samples for _, samples in batch])
            return [_Encoded(key, len(samples), own) for (key, samples), own in zip(batch, frames, strict=True)]

        def search(batch: Sequence[_Encoded]) -> dict[Segment, list[Written]]:
            found = self._network.search([one.frames for one in batch], self._barred(alphabet))
            return {one.segment: self._words(tokens, one.length) for one, tokens in zip(batch, found, strict=True)}

        batches = batched(in_batches(encode, utterances, self._device), _SEARCHED_AT_ONCE, strict=False)
        return {segment: words for found in ordered_map(search, batches) for segment, words in found.items()}

    def write(self, segments: Sequence[Segment], read: Read) -> tuple[dict[Segment, list[Written]], str | None]:
        """Unless a language was given, a short segment in another alphabet than the rest is heard again."""
        written = self._write(with_audio(segments, read), self._language and alphabet_of(self._language))
        texts = [word.text for words in written.values() for word in words]
        language = self._language or ("en" if is_english(texts) else None)
        if not self._language:
            usual, short = usual_alphabet(texts), (one for one in written if one.end - one.start < LEAST_TO_SWITCH)
            strays = [one for one in short if any(is_foreign(word.text, usual) for word in written[one])]
            written |= self._write(with_audio(strays, read), usual)
        english = language == "en"
        return {one: [word._replace(english=english) for word in words] for one, words in written.items()}, language

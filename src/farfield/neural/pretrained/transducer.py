"""Running Parakeet's transducers, for words and their times."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.neural.pretrained import parakeet
from farfield.neural.pretrained.audio import in_batches
from farfield.neural.pretrained.checkpoint import read_config
from farfield.neural.pretrained.languages import alphabet_of, is_english, is_foreign, language_code, usual_alphabet
from farfield.neural.pretrained.precision import choose_precision
from farfield.neural.pretrained.transducer_search import Emitted
from farfield.neural.pretrained.writer import LEAST_TO_SWITCH, Read, Written, with_audio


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
        def run(batch: list[tuple[Segment, np.ndarray]]) -> list[tuple[Segment, list[Written]]]:
            found = self.tokens([samples for _, samples in batch], alphabet)
            return [(key, self._words(tokens, len(audio))) for (key, audio), tokens in zip(batch, found, strict=True)]

        return dict(in_batches(run, utterances, self._device))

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

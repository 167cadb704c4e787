"""Running Parakeet's transducers greedily: RNN-T, and TDT (Xu et al. 2023), which also says how many frames to skip."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.lang.subwords import Units
from farfield.neural.pretrained import parakeet
from farfield.neural.pretrained.audio import calibration_sound, in_batches, model_inputs
from farfield.neural.pretrained.checkpoint import load_processors, read_config, reading
from farfield.neural.pretrained.languages import alphabet_of, is_english, is_foreign, language_code, usual_alphabet
from farfield.neural.pretrained.linear import choose_precision, fast_linear
from farfield.neural.pretrained.writer import LEAST_TO_SWITCH, Read, Written, with_audio
from farfield.training.devices import choose_device


class Emitted(NamedTuple):
    unit: int
    frame: int
    frames: int  # that it lasts


class _Predictor:
    """The LSTM that hears the tokens so far. Its state is [2 * layers, utterances, width]: outputs, then cells."""

    def __init__(self, weights: parakeet.StoredLayers, layers: int, precision: str) -> None:
        self._embedding, self._out = weights["embedding.weight"], weights.linear("decoder_projector")
        self._gates = [
            fast_linear(
                torch.cat([weights[f"lstm.weight_ih_l{layer}"], weights[f"lstm.weight_hh_l{layer}"]], 1),
                weights[f"lstm.bias_ih_l{layer}"] + weights[f"lstm.bias_hh_l{layer}"],
                precision,
            )
            for layer in range(layers)
        ]

    def start(self, count: int) -> Tensor:
        return self._embedding.new_zeros(2 * len(self._gates), count, self._embedding.shape[1])

    def __call__(self, units: list[int], state: Tensor) -> tuple[Tensor, Tensor]:
        x, outputs, cells = self._embedding[units], [], []
        for gates, output, cell in zip(self._gates, *state.chunk(2), strict=True):
            enter, keep, new, leave = gates(torch.cat([x, output], 1)).chunk(4, 1)
            cells.append(keep.sigmoid() * cell + enter.sigmoid() * new.tanh())
            outputs.append(x := leave.sigmoid() * cells[-1].tanh())
        return self._out(x), torch.stack(outputs + cells)


class _Search:
    """The best token at each step, for all the utterances of a batch in step, so that weights are read once for all."""

    def __init__(self, folder: Path, config: dict[str, Any], precision: str, device: torch.device) -> None:
        weights = partial(parakeet.StoredLayers, folder / "model.safetensors", precision=precision, device=device)
        self._predict = _Predictor(weights("decoder."), config["num_decoder_layers"], precision)
        self._joint = weights("joint.").linear("head")
        self._blank, self._units = config["blank_token_id"], config["vocab_size"]
        self._most_a_frame = config["max_symbols_per_step"]
        self._durations = config["durations"] if config["model_type"] == "parakeet_tdt" else None

    def _best(self, joined: Tensor, barred: Tensor) -> Iterator[tuple[int, int]]:
        """Each row's unit, and the frames to move on by."""
        logits = self._joint(joined.relu_())
        units = logits[:, : self._units].masked_fill_(barred, -torch.inf).argmax(1).tolist()
        if self._durations is None:
            return ((unit, 0) for unit in units)
        steps = (self._durations[index] for index in logits[:, self._units :].argmax(1).tolist())
        return zip(units, steps, strict=True)

    def __call__(self, encoded: Sequence[Tensor], barred: Tensor) -> list[list[Emitted]]:
        """`barred` marks the units that may not be given."""
        frames, count = torch.cat(list(encoded)), len(encoded)
        first = list(accumulate(map(len, encoded), initial=0))
        predicted, state = self._predict([self._blank] * count, self._predict.start(count))
        at, stayed = [0] * count, [0] * count
        tokens: list[list[Emitted]] = [[] for _ in encoded]
        while rows := [row for row in range(count) if at[row] < len(encoded[row])]:
            joined, spoke = frames[[first[row] + at[row] for row in rows]] + predicted[rows], []
            for row, (unit, step) in zip(rows, self._best(joined, barred), strict=True):
                if unit != self._blank:
                    tokens[row].append(Emitted(unit, at[row], step))
                    spoke.append(row)
                stayed[row] += 1
                if step or unit == self._blank or stayed[row] == self._most_a_frame:
                    at[row], stayed[row] = at[row] + max(step, 1), 0
            if spoke:
                units = [tokens[row][-1].unit for row in spoke]
                predicted[spoke], state[:, spoke] = self._predict(units, state[:, spoke])
        return tokens


class Transducer:
    """The model cannot be told a language. Giving one only keeps it from the alphabets that are foreign to it."""

    def __init__(
        self, folder: Path, precision: str = "auto", device: Device = "auto", language: str | None = None
    ) -> None:
        self._device, config = choose_device(device), read_config(folder)
        self.precision = choose_precision(precision, self._device)
        self._language = language_code(folder, language)
        if not parakeet.is_supported(folder, config) or config.get("hidden_act", "relu") != "relu":
            raise InputError(f"{folder}: only transducers with Parakeet's layout, in one model.safetensors, can be run")
        self._extractor, tokenizer = load_processors(folder)
        self._frame_shift = parakeet.SUBSAMPLING * self._extractor.hop_length
        with reading(folder):
            units = Units.of_tokenizer(tokenizer, config["vocab_size"], config["blank_token_id"])
            tags = (index for index, piece in enumerate(units.pieces) if piece.startswith("<|"))  # as <|nospeech|>
            self._units = replace(units, ignored=(*units.ignored, *tags))
            self._encode = parakeet.Parakeet(folder, config, self.precision, self._device)
            # The search sees one frame at a time, which is too little to calibrate int8 on.
            self._search = _Search(folder, config, self.precision.replace("int8", "float32"), self._device)
        self._barred = cache(self._foreign_units)
        if self.precision == "int8":
            self.tokens([calibration_sound()])

    def _foreign_units(self, alphabet: str | None) -> Tensor:
        foreign = [alphabet is not None and is_foreign(piece, alphabet) for piece in self._units.pieces]
        return torch.tensor(foreign, device=self._device)

    @torch.inference_mode()
    def tokens(self, batch: Sequence[np.ndarray], alphabet: str | None = None) -> list[list[Emitted]]:
        inputs = [model_inputs(self._extractor, samples).to(self._device) for samples in batch]
        encoded = self._encode([one.input_features[one.attention_mask.bool()] for one in inputs])
        return self._search(encoded, self._barred(alphabet))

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

        return dict(in_batches(run, utterances, self._device.type))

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

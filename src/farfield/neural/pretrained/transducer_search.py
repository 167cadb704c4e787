"""The greedy search of Parakeet's transducers: RNN-T, and TDT (Xu et al. 2023), which also says how far to skip."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from farfield.neural.pretrained.layers import Layers, float_linear


class Emitted(NamedTuple):
    unit: int
    frame: int
    frames: int  # that it lasts


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


class _Predictor:
    """The LSTM that hears the tokens so far. Its state is [layers, 2, utterances, width]: outputs and cells."""

    def __init__(self, layers: Layers, depth: int) -> None:
        self._embedding = layers["decoder.embedding.weight"]
        self._out = float_linear(*layers.pair("decoder.decoder_projector.weight"))
        self._gates = [
            [layers.linear(f"decoder.lstm.weight_{source}_l{layer}", calibrated=False) for source in ("ih", "hh")]
            for layer in range(depth)
        ]

    def start(self, count: int) -> np.ndarray:
        return np.zeros((len(self._gates), 2, count, self._embedding.shape[1]), np.float32)

    def __call__(self, units: list[int], state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, following = self._embedding[units], []
        for (from_input, from_output), (output, cell) in zip(self._gates, state, strict=True):
            enter, keep, new, leave = np.split(from_input(x) + from_output(output), 4, axis=1)
            cell = _sigmoid(keep) * cell + _sigmoid(enter) * np.tanh(new)
            x = _sigmoid(leave) * np.tanh(cell)
            following.append((x, cell))
        return self._out(x), np.array(following)


class TransducerSearch:
    """The best token at each step, for all the utterances of a batch in step, so that weights are read once for all."""

    def __init__(self, layers: Layers, config: dict[str, Any]) -> None:
        self._predict = _Predictor(layers, config["num_decoder_layers"])
        self._joint = layers.linear("joint.head.weight", calibrated=False)
        self._blank, self._units = config["blank_token_id"], config["vocab_size"]
        self._most_a_frame = config["max_symbols_per_step"]
        self._durations = config["durations"] if config["model_type"] == "parakeet_tdt" else None

    def _best(self, joined: np.ndarray, barred: np.ndarray) -> Iterator[tuple[int, int]]:
        """Each row's unit, and the frames to move on by."""
        logits = self._joint(np.maximum(joined, 0))
        units = np.where(barred, -np.inf, logits[:, : self._units]).argmax(1).tolist()
        if self._durations is None:
            return ((unit, 0) for unit in units)
        steps = (self._durations[index] for index in logits[:, self._units :].argmax(1))
        return zip(units, steps, strict=True)

    def __call__(self, encoded: Sequence[np.ndarray], barred: np.ndarray) -> list[list[Emitted]]:
        """`barred` marks the units that may not be given."""
        frames, count = np.concatenate(encoded), len(encoded)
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
                predicted[spoke], state[:, :, spoke] = self._predict(units, state[:, :, spoke])
        return tokens

"""Running a Whisper checkpoint on up to 30 s of English, for words and their times."""

from itertools import product
from pathlib import Path

import numpy as np
import torch

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.choices import Device
from farfield.neural.pretrained.audio import model_inputs
from farfield.neural.pretrained.checkpoint import load_network, load_processors
from farfield.neural.pretrained.linear import choose_precision, replace_linears
from farfield.training.devices import choose_device

_SPARE_TOKENS, _TOKENS_A_SECOND = 6, 10  # more than anyone says; a model that loops is stopped here
_USUAL_TOKEN = 0.3  # seconds
_LONGEST_TOKEN = 0.6  # seconds; Whisper tells only where a token ends, so a pause before it would count as its own


class Whisper:
    def __init__(self, folder: Path, precision: str = "auto", device: Device = "auto") -> None:
        self.device = choose_device(device)
        # Its decoder sees one frame at a time, which is too little to calibrate int8 on.
        self.precision = choose_precision(precision, self.device).replace("int8", "float32")
        self._extractor, self._tokenizer = load_processors(folder)
        self._network = load_network(folder).to(self.device)
        replace_linears(self._network, self.precision)
        config, generation = self._network.config, self._network.generation_config
        self._network.set_attn_implementation("eager")  # the others do not give the weights that time the words
        if not getattr(generation, "alignment_heads", None):  # as OpenAI's program does: the later layers' heads
            layers = range(config.decoder_layers // 2, config.decoder_layers)
            generation.alignment_heads = list(product(layers, range(config.decoder_attention_heads)))
        self._task = {"language": "en", "task": "transcribe"} if getattr(generation, "is_multilingual", False) else {}

    @torch.inference_mode()
    def _tokens(self, samples: np.ndarray) -> tuple[list[int], list[float]]:
        """The tokens, and the second at which each ends."""
        inputs = model_inputs(self._extractor, samples, return_attention_mask=True).to(self.device)
        result = self._network.generate(
            # Encoded beforehand, or the encoder's attention would be kept too: gigabytes in a large model.
            encoder_outputs=self._network.get_encoder()(inputs.input_features),
            attention_mask=inputs.attention_mask,
            max_length=_SPARE_TOKENS + _TOKENS_A_SECOND * len(samples) // SAMPLE_RATE,
            return_token_timestamps=True,
            force_unique_generate_call=True,
            **self._task,
        )
        return result["sequences"][0].tolist(), result["token_timestamps"][0].tolist()

    def words(self, samples: np.ndarray) -> list[tuple[str, int, int]]:
        """Each word as Whisper writes it, with its first and last sample. Digital silence has none."""
        if not samples.any():
            return []
        tokens, ends = self._tokens(samples)
        groups: list[list[int]] = []
        for index, token in enumerate(tokens):
            if token < self._tokenizer.eos_token_id:  # the rest are Whisper's special tokens
                if not groups or self._tokenizer.decode([token]).startswith(" "):
                    groups.append([])
                groups[-1].append(index)
        if groups:  # the alignment always ends the first token at 0 s
            ends[groups[0][0]] = max(ends[groups[0][0] : groups[0][0] + 2][-1] - _USUAL_TOKEN, 0)
        words = []
        for group in groups:
            start = max(ends[group[0] - 1], ends[group[0]] - _LONGEST_TOKEN)
            spoken = [index for index in group if any(map(str.isalnum, self._tokenizer.decode([tokens[index]])))]
            text = self._tokenizer.decode([tokens[index] for index in group]).strip()
            words.append((text, to_samples(start), to_samples(ends[(spoken or group)[-1]])))
        return words

"""Running a Whisper checkpoint on up to 30 s of speech, for words and their times."""

import heapq
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.jobs.threads import ordered_map
from farfield.neural.pretrained.audio import model_inputs
from farfield.neural.pretrained.checkpoint import load_network, load_processors
from farfield.neural.pretrained.languages import language_code
from farfield.neural.pretrained.linear import replace_linears
from farfield.neural.pretrained.precision import choose_precision
from farfield.neural.pretrained.writer import LEAST_TO_SWITCH, Read, Written, with_audio
from farfield.training.devices import choose_device

# More than anyone says; a model that loops is stopped here. Some scripts take several tokens a letter.
_SPARE_TOKENS, _ENGLISH_TOKENS_A_SECOND, _TOKENS_A_SECOND = 6, 10, 30
_SEGMENTS_FOR_LANGUAGE = 5
_SURE, _RULED_OUT = 0.9, 0.02  # the probabilities of another language and of the usual one, for a segment to switch
_USUAL_TOKEN = 0.3  # seconds
_LONGEST_TOKEN = 0.6  # seconds; Whisper tells only where a token ends, so a pause before it would count as its own


class Whisper:
    def __init__(
        self, folder: Path, precision: str = "auto", device: Device = "auto", language: str | None = None
    ) -> None:
        self.device = choose_device(device)
        # Its decoder sees one frame at a time, which is too little to calibrate int8 on.
        self.precision = choose_precision(precision, device, may_be_int8=False)
        self._extractor, self._tokenizer = load_processors(folder)
        self._network = load_network(folder).to(self.device)
        replace_linears(self._network, self.precision)
        config, generation = self._network.config, self._network.generation_config
        self._network.set_attn_implementation("eager")  # the others do not give the weights that time the words
        if not getattr(generation, "alignment_heads", None):  # as OpenAI's program does: the later layers' heads
            layers = range(config.decoder_layers // 2, config.decoder_layers)
            generation.alignment_heads = list(product(layers, range(config.decoder_attention_heads)))
        tokens = generation.lang_to_id if getattr(generation, "is_multilingual", False) else {}
        self._language_tokens = {name.strip("<|>"): token for name, token in tokens.items()}
        self._language = language_code(folder, language) or "en"
        self._detects = bool(tokens) and language is None

    def _encoded(self, samples: np.ndarray) -> tuple[Any, torch.Tensor]:
        """Apart from generating, which would keep the encoder's attention too: gigabytes in a large model."""
        inputs = model_inputs(self._extractor, samples, return_attention_mask=True).to(self.device)
        return self._network.get_encoder()(inputs.input_features), inputs.attention_mask

    def _languages(self, encoded: Any) -> dict[str, float]:
        """The probability of each."""
        start = torch.tensor([[self._network.generation_config.decoder_start_token_id]], device=self.device)
        logits = self._network(encoder_outputs=encoded, decoder_input_ids=start, use_cache=False).logits[0, -1]
        shares = logits[list(self._language_tokens.values())].float().softmax(0).tolist()
        return dict(zip(self._language_tokens, shares, strict=True))

    @torch.inference_mode()
    def _usual_language(self, segments: Sequence[Segment], read: Read) -> str:
        """Unless one was given, the language that most of the longest segments' speech is in."""
        totals = dict.fromkeys([self._language, *self._language_tokens], 0.0)
        longest = heapq.nlargest(_SEGMENTS_FOR_LANGUAGE, segments, key=lambda segment: segment.end - segment.start)
        for _, samples in with_audio(longest, read) if self._detects else ():
            for language, share in self._languages(self._encoded(samples)[0]).items():
                totals[language] += share * len(samples)
        return max(totals, key=totals.__getitem__)

    def _language_of(self, encoded: Any, length: int, usual: str) -> str:
        if not self._detects or length < LEAST_TO_SWITCH:
            return usual
        shares = self._languages(encoded)
        best = max(shares, key=shares.__getitem__)
        return best if shares[best] > _SURE and shares[usual] < _RULED_OUT else usual

    @torch.inference_mode()
    def _tokens(self, samples: np.ndarray, usual: str) -> tuple[str, list[int], list[float]]:
        """The language, the tokens, and the second at which each ends."""
        encoded, mask = self._encoded(samples)
        language = self._language_of(encoded, len(samples), usual)
        rate = _ENGLISH_TOKENS_A_SECOND if language == "en" else _TOKENS_A_SECOND
        result = self._network.generate(
            encoder_outputs=encoded,
            attention_mask=mask,
            max_length=min(
                _SPARE_TOKENS + rate * len(samples) // SAMPLE_RATE, self._network.config.max_target_positions
            ),
            return_token_timestamps=True,
            force_unique_generate_call=True,
            **({"language": language, "task": "transcribe"} if self._language_tokens else {}),
        )
        return language, result["sequences"][0].tolist(), result["token_timestamps"][0].tolist()

    def _words(self, samples: np.ndarray, usual: str) -> list[Written]:
        if not samples.any():
            return []
        language, tokens, ends = self._tokens(samples, usual)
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
            words.append(Written(text, to_samples(start), to_samples(ends[(spoken or group)[-1]]), language == "en"))
        return words

    def write(self, segments: Sequence[Segment], read: Read) -> tuple[dict[Segment, list[Written]], str]:
        usual = self._usual_language(segments, read)

        def run(utterance: tuple[Segment, np.ndarray]) -> tuple[Segment, list[Written]]:
            return utterance[0], self._words(utterance[1], usual)

        return dict((ordered_map if self.device.type == "cpu" else map)(run, with_audio(segments, read))), usual

"""The built-in diariser: it separates by place, block by block, and then gives out names by voice and place."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.signal import Signal
from farfield.audio.stft import istft
from farfield.diarize.groups import Clue
from farfield.diarize.method import DiarizationMethod, SpeakerCount
from farfield.diarize.naming import name_pieces
from farfield.diarize.networks import NetworkName
from farfield.diarize.pieces import array_pieces, channel_pieces
from farfield.diarize.segmentation import HOP, Windows, segment
from farfield.diarize.stretches import Stretch
from farfield.diarize.voices import VoiceScale, voice_vectors
from farfield.frontend.block import Context
from farfield.frontend.channel_selection import ChannelSelection
from farfield.frontend.kernels.wpe import Band
from farfield.frontend.wpe import WpeSettings
from farfield.jobs.threads import ordered_map


class _QuickWpe(WpeSettings):
    def bands(self, taps: int) -> list[Band]:
        """A second pass pays only below 2 kHz."""
        return [Band(slice(128), [taps, taps]), Band(slice(128, None), [taps])]


_WPE = _QuickWpe(hop=HOP, taps=3, delay=1)
_LEAD_IN = 96  # frames of the previous block that the network hears again


class SpaceAndVoice(DiarizationMethod):
    segmentation: NetworkName = "onnx-community/pyannote-segmentation-3.0/onnx/model.onnx"
    voice_model: Literal["resemblyzer"] | NetworkName = "resemblyzer"
    # The voice model's usual cosine between some ten seconds each of two talkers, and of one.
    other_voice: float = Field(0.0, ge=-1, le=1)
    same_voice: float = Field(0.75, ge=-1, le=1)
    max_channels: int = Field(8, ge=1, le=16)
    block_seconds: float = Field(40, ge=10, le=120)
    pause_seconds: float = Field(1.5, ge=0, le=60)  # a longer silence ends a turn
    margin_seconds: float = Field(0.2, ge=0, le=5)  # added at both ends of a turn

    @model_validator(mode="after")
    def _check_cosines(self) -> Self:
        if self.same_voice <= self.other_voice:
            raise ValueError("same_voice must be above other_voice")
        return self

    def find_turns(self, audio: Signal, context: Context, speakers: SpeakerCount) -> Iterator[tuple[int, int, int]]:
        windows, clues = self.listen(audio, context)
        talkers = name_pieces(clues, windows, VoiceScale(self.other_voice, self.same_voice), speakers)
        for talker, stretches in enumerate(talkers):
            yield from ((talker, start, end) for start, end in self.turns_of(stretches))

    def listen(self, audio: Signal, context: Context) -> tuple[Windows, Iterator[Clue]]:
        """The pieces of speech, as yet without names. The network's windows are added as those are taken."""
        audio, windows = self._channels(audio, context), Windows()
        blocks = pairwise(_WPE.block_edges(audio, self.block_seconds, context))

        def clues() -> Iterator[Clue]:
            for heard, found in ordered_map(lambda block: self._listen_to(audio, *block, context), blocks):
                windows.extend(heard)
                yield from found

        return windows, clues()

    def _listen_to(self, audio: Signal, start: int, stop: int, context: Context) -> tuple[Windows, list[Clue]]:
        first = max(start - _LEAD_IN, 0)
        if audio.num_channels == 1:
            segmentation = segment(self.segmentation, audio.read(first * HOP, stop * HOP)[0], first, start)
            pieces = channel_pieces(audio, segmentation)
        else:
            spectrum = _WPE.dereverberate(audio, first, stop, context)
            # The network misses far less speech and overlap without the reverberation.
            samples = istft(spectrum[:, 0].T, (stop - first) * HOP, HOP)
            segmentation = segment(self.segmentation, samples, first, start)
            pieces = array_pieces(spectrum[..., start - first :], segmentation)
        voices = self.voices([piece.samples for piece in pieces])
        return segmentation.windows, [
            Clue(piece.stretch, voice, len(piece.samples) / SAMPLE_RATE, piece.position)
            for piece, voice in zip(pieces, voices, strict=True)
        ]

    def voices(self, speech: Sequence[np.ndarray]) -> np.ndarray:
        return voice_vectors(self.voice_model, speech)

    def _channels(self, audio: Signal, context: Context) -> Signal:
        """Those that are alive, and of many some at even steps."""
        if audio.num_channels > 1:
            audio = ChannelSelection().process(audio, context)
        count = min(audio.num_channels, self.max_channels)
        return audio.select(index * audio.num_channels // count for index in range(count))

    def turns_of(self, stretches: list[Stretch]) -> list[tuple[int, int]]:
        """One talker's stretches as turns, in samples."""
        margin = to_samples(self.margin_seconds)
        pause, turns = max(to_samples(self.pause_seconds), 2 * margin), list[list[int]]()
        for start, end in sorted((one.start * HOP, (one.end - 1) * HOP) for one in stretches):
            if turns and start - turns[-1][1] <= pause:
                turns[-1][1] = max(turns[-1][1], end)
            else:
                turns.append([start, end])
        return [(start - margin, end + margin) for start, end in turns]

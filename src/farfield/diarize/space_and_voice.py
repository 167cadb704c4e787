"""The built-in diariser: it separates by place, block by block, and then gives out names by voice and place."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.signal import Signal
from farfield.diarize.method import DiarizationMethod, SpeakerCount
from farfield.diarize.naming import Clue, name_pieces
from farfield.diarize.networks import NetworkName
from farfield.diarize.pieces import array_pieces, channel_pieces
from farfield.diarize.segmentation import HOP, Segmentation, segment
from farfield.diarize.stretches import Stretch
from farfield.diarize.voices import VoiceScale, voice_vectors
from farfield.frontend.block import Context
from farfield.frontend.channel_selection import ChannelSelection
from farfield.frontend.wpe import WpeSettings
from farfield.jobs.threads import ordered_map

_WPE = WpeSettings(hop=HOP, taps=3, delay=1, wpe_iterations=2)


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
        segmentation, clues = self.listen(audio, context)
        talkers = name_pieces(clues, segmentation, VoiceScale(self.other_voice, self.same_voice), speakers)
        for talker, stretches in enumerate(talkers):
            yield from ((talker, start, end) for start, end in self.turns_of(stretches))

    def listen(self, audio: Signal, context: Context) -> tuple[Segmentation, Iterator[Clue]]:
        """The pieces of speech, as yet without names."""
        audio = self._channels(audio, context)
        edges = _WPE.block_edges(audio, self.block_seconds, context)
        segmentation = segment(self.segmentation, audio.select([0]), edges[-1])
        rows = segmentation.rows()

        def listen_to(block: tuple[int, int]) -> list[Clue]:
            start, stop = block
            if segmentation.speech[start:stop].max() < 0.5:
                return []
            if audio.num_channels == 1:
                pieces = channel_pieces(audio, rows[:, start:stop], start)
            else:
                pieces = array_pieces(_WPE.dereverberate(audio, start, stop, context), start, segmentation)
            voices = self.voices([piece.samples for piece in pieces])
            return [
                Clue(piece.stretch, voice, len(piece.samples) / SAMPLE_RATE, piece.position)
                for piece, voice in zip(pieces, voices, strict=True)
            ]

        return segmentation, (clue for clues in ordered_map(listen_to, pairwise(edges)) for clue in clues)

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

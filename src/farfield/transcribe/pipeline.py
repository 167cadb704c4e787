"""One recording through a front-end and a recogniser. Audio and features wait on disk, so memory stays bounded."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.inputs import Audio
from farfield.audio.signal import Signal
from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Hypotheses
from farfield.decode.windows import joined, windows
from farfield.frontend.chain import Frontend
from farfield.frontend.enhanced import EnhancedAudio, store_segments
from farfield.frontend.run import FrontendRun
from farfield.recognisers.recogniser import Recognise, Utterances
from farfield.transcribe.breaks import cut_into_lines
from farfield.transcribe.speech import FRAME, find_speech
from farfield.transcribe.transcript import TranscriptSegment, timed_words
from farfield.transcribe.voice import holds_voice, voiced_frames

log = logging.getLogger(__name__)

ReadSegment = Callable[[Segment], np.ndarray | None]  # [streams, samples]

_CHUNK = 300 * FRAME
_LONGEST_LINE = 8  # seconds, where there are no speakers


def _pieces(segments: Sequence[Segment]) -> list[Segment]:
    return [piece for segment in segments if segment.start < segment.end for piece in windows(segment)]


@dataclass(frozen=True)
class Pipeline:
    audio: Audio
    frontend: Frontend
    recognise: Recognise
    array: ArrayGeometry | None
    device: Device
    any_sound: bool
    scratch: Path

    def without_speakers(self) -> list[TranscriptSegment]:
        with self._enhanced(()) as signal:
            stretches = self._stretches_of_speech(signal)
            said = self._words(stretches, lambda one: signal.read(one.start, one.end))
        return [
            TranscriptSegment(None, line[0].start, line[-1].end, tuple(line))
            for words in said.values()
            for line in cut_into_lines(
                timed_words(words or ()), lambda run: (run[-1].end - run[0].start) / _LONGEST_LINE
            )
        ]

    def with_given_turns(self, turns: Sequence[Segment]) -> list[TranscriptSegment]:
        """A segment for each turn, with its own times."""
        said = self._words_in_turns([replace(turn, end=min(turn.end, self.audio.signal.num_samples)) for turn in turns])
        return [
            TranscriptSegment(
                turn.speaker, turn.start / SAMPLE_RATE, turn.end / SAMPLE_RATE, timed_words(words or ()), words is None
            )
            for turn, words in zip(turns, said.values(), strict=True)
        ]

    def _run(self, turns: Sequence[Segment]) -> FrontendRun:
        signal, name = self.audio.signal, self.audio.name
        return FrontendRun(self.frontend, signal, name, turns, self.array, self.device, self.scratch)

    @contextmanager
    def _enhanced(self, turns: Sequence[Segment]) -> Iterator[Signal]:
        with self._run(turns).through(self.frontend.blocks) as (signal, _):
            yield signal

    @contextmanager
    def _enhanced_turns(self, turns: Sequence[Segment]) -> Iterator[ReadSegment]:
        """Reads each of the turns' `_pieces`."""
        if self.frontend.per_segment:
            store_segments(self.scratch, self._run(turns).segments(_pieces(turns)))
            yield EnhancedAudio(self.scratch).read
        else:
            with self._enhanced(turns) as signal:
                yield lambda piece: signal.read(piece.start, piece.end)

    def _stretches_of_speech(self, signal: Signal) -> list[Segment]:
        allowed = self.any_sound or voiced_frames(signal.read, signal.num_samples)
        spans = find_speech(signal.chunks(_CHUNK), signal.num_samples, allowed)
        return [Segment(str(start), self.audio.id, "", start, end, "") for start, end in spans]

    def _words(self, segments: Sequence[Segment], read: ReadSegment, voiceless: Sequence[str] = ()) -> Hypotheses:
        """In the order of `segments`. The recogniser is not given the `voiceless` pieces."""
        found: Hypotheses = {name: [] for name in voiceless}
        if wanted := [piece for piece in _pieces(segments) if piece.id not in found]:
            found = {**found, **self.recognise(Utterances(wanted, read, self.scratch))}
        else:
            log.warning(
                "%s: no voice is heard in it; --any-sound lets the recogniser hear it all the same", self.audio.name
            )
        return {segment.id: joined(segment, found) for segment in segments}

    def _words_in_turns(self, turns: Sequence[Segment]) -> Hypotheses:
        with self._enhanced_turns(turns) as read:
            doubted = [] if self.any_sound else _pieces(turns)
            voiceless = [one.id for one in doubted if (samples := read(one)) is not None and not holds_voice(samples)]
            return self._words(turns, read, voiceless)

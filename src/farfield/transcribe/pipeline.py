"""One recording through a front-end and a recogniser. Audio and features wait on disk, so memory stays bounded."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from farfield.corpus.spans import Spans
from farfield.decode.hypotheses import Hypotheses, Word
from farfield.decode.leaks import without_leaks
from farfield.decode.margins import with_margins
from farfield.decode.windows import joined, windows
from farfield.diarize.method import DiarizationMethod, SpeakerCount
from farfield.diarize.run import diarize_signal
from farfield.frontend.chain import Frontend, load_frontend
from farfield.frontend.enhance import default_frontend
from farfield.frontend.enhanced import EnhancedAudio, store_segments
from farfield.frontend.microphones import microphones
from farfield.frontend.run import FrontendRun
from farfield.recognisers.recogniser import Recognise, Utterances
from farfield.transcribe.breaks import cut_by_time, split_at_pauses
from farfield.transcribe.speakers import by_speaker, speakers_lines
from farfield.transcribe.speech import FRAME, find_speech
from farfield.transcribe.transcript import TranscriptSegment, timed_words
from farfield.transcribe.voice import holds_voice, voiced_frames

ReadSegment = Callable[[Segment], np.ndarray | None]  # [streams, samples]

_CHUNK = 300 * FRAME
_LONGEST_LINE, _LONGEST_PAUSE = 8, 1.5  # seconds, where there are no speakers
_SAMPLE = 10 * SAMPLE_RATE  # of speech, to tell the language by
_WORD_MARGIN, _SHORTEST_GAP = SAMPLE_RATE // 8, SAMPLE_RATE


def _pieces(segments: Sequence[Segment]) -> list[Segment]:
    return [piece for segment in segments if segment.start < segment.end for piece in windows(segment)]


def _reader(signal: Signal) -> ReadSegment:
    return lambda segment: signal.read(segment.start, segment.end)


def _gaps(stretches: Sequence[Segment], words: Iterable[Word]) -> Iterator[Segment]:
    """The stretches that have no word, and the longer parts of the others that have none."""
    spoken = Spans((word.start - _WORD_MARGIN, word.end + _WORD_MARGIN) for word in words)
    for stretch in stretches:
        inside = range(bisect_right(spoken.ends, stretch.start), bisect_left(spoken.starts, stretch.end))
        starts, ends = (
            [stretch.start, *(spoken.ends[at] for at in inside)],
            [*(spoken.starts[at] for at in inside), stretch.end],
        )
        for start, end in zip(starts, ends, strict=True):
            if not inside or end - start >= _SHORTEST_GAP:
                yield replace(stretch, id=f"gap-{start}", start=start, end=end)


def _all_words(said: Hypotheses) -> list[Word]:
    return [word for words in said.values() for word in words or ()]


@dataclass(frozen=True)
class Transcription:
    audio: Audio
    frontend: Frontend
    recognise: Recognise
    skips_speech: bool  # as the recogniser's `Needs` say
    array: ArrayGeometry | None
    device: Device
    any_sound: bool
    scratch: Path

    def without_speakers(self) -> list[TranscriptSegment]:
        words = timed_words(self._words_of_mixture(()))
        lines = (line for run in split_at_pauses(words, _LONGEST_PAUSE) for line in cut_by_time(run, _LONGEST_LINE))
        return [TranscriptSegment(None, line[0].start, line[-1].end, tuple(line)) for line in lines]

    def with_given_turns(self, turns: Sequence[Segment]) -> list[TranscriptSegment]:
        """A segment for each turn, with its own times."""
        said = self._words_in_turns([replace(turn, end=min(turn.end, self.audio.signal.num_samples)) for turn in turns])
        return [
            TranscriptSegment(
                turn.speaker, turn.start / SAMPLE_RATE, turn.end / SAMPLE_RATE, timed_words(words or ()), words is None
            )
            for turn, words in zip(turns, said.values(), strict=True)
        ]

    def with_found_turns(self, method: DiarizationMethod, speakers: SpeakerCount) -> list[TranscriptSegment]:
        """The diariser hears the front-end's microphones. What it misses, or separation loses, is still written."""
        signal, _ = microphones(self.frontend, self.audio.signal, self.audio.name, self.array)
        array = self.array if signal.channels == self.audio.signal.channels else None
        turns = diarize_signal(method, signal, self.audio.id, speakers, array, self.device)
        if not self.frontend.per_segment:
            return speakers_lines(by_speaker(timed_words(self._words_of_mixture(turns)), turns), turns)
        decoded = with_margins(turns, signal.num_samples)
        separated = self._words_in_turns(decoded) if decoded else {}
        with self._plain_mixture(signal) as mixture:
            stretches = self._stretches_of_speech(mixture)
            gaps = list(_gaps(stretches, _all_words(separated)))
            said = by_speaker(timed_words(self._words_in_gaps(gaps, stretches, mixture)), turns)
        for turn in decoded:
            said.setdefault(turn.speaker, []).extend(timed_words(separated[turn.id] or ()))
        return speakers_lines(said, turns)

    def _run(self, turns: Sequence[Segment]) -> FrontendRun:
        signal, name = self.audio.signal, self.audio.name
        return FrontendRun(self.frontend, signal, name, turns, self.array, self.device, self.scratch)

    @contextmanager
    def _plain_mixture(self, signal: Signal) -> Iterator[Signal]:
        """What the recogniser would hear if there were no turns."""
        if signal.num_channels == 1:
            yield signal
            return
        frontend = load_frontend(default_frontend(signal.num_channels, has_turns=False))
        run = FrontendRun(frontend, signal, self.audio.name, device=self.device, scratch_dir=self.scratch)
        with run.through(frontend.blocks) as (mixture, _):
            yield mixture

    @contextmanager
    def _enhanced_turns(self, turns: Sequence[Segment]) -> Iterator[ReadSegment]:
        """Reads each of the turns' `_pieces`."""
        if self.frontend.per_segment:
            store_segments(self.scratch, self._run(turns).segments(_pieces(turns)))
            yield EnhancedAudio(self.scratch).read
        else:
            with self._run(turns).through(self.frontend.blocks) as (signal, _):
                yield _reader(signal)

    def _stretches_of_speech(self, signal: Signal) -> list[Segment]:
        allowed = self.any_sound or voiced_frames(signal.read, signal.num_samples)
        spans = find_speech(signal.chunks(_CHUNK), signal.num_samples, allowed)
        return [Segment(str(start), self.audio.id, "", start, end, "") for start, end in spans]

    def _recognised(self, pieces: Sequence[Segment], read: ReadSegment) -> Hypotheses:
        return self.recognise(Utterances(pieces, read, self.scratch)) if pieces else {}

    def _voiceless(self, piece: Segment, read: ReadSegment) -> bool:
        return not self.any_sound and (samples := read(piece)) is not None and not holds_voice(samples)

    def _words_in_turns(self, turns: Sequence[Segment]) -> Hypotheses:
        """In the order of `turns`."""
        with self._enhanced_turns(turns) as read:
            voiceless: Hypotheses = {one.id: [] for one in _pieces(turns) if self._voiceless(one, read)}
            pieces = [one for one in _pieces(turns) if one.id not in voiceless]
            found = {**voiceless, **without_leaks(pieces, self._recognised(pieces, read), read)}
        return {turn.id: joined(turn, found) for turn in turns}

    def _words_of_mixture(self, turns: Sequence[Segment]) -> list[Word]:
        """All talkers' words in order of time, from a front-end that gives one signal for the whole recording."""
        with self._run(turns).through(self.frontend.blocks) as (mixture, _):
            stretches = self._stretches_of_speech(mixture)
            found = self._recognised(_pieces(stretches), _reader(mixture))
            words = _all_words({stretch.id: joined(stretch, found) for stretch in stretches})
            if self.skips_speech:
                tried = {(stretch.start, stretch.end) for stretch in stretches}
                gaps = [gap for gap in _gaps(stretches, words) if (gap.start, gap.end) not in tried]
                words = list(
                    heapq.merge(words, self._words_in_gaps(gaps, stretches, mixture), key=lambda word: word.start)
                )
        return words

    def _words_in_gaps(self, gaps: Sequence[Segment], stretches: Sequence[Segment], mixture: Signal) -> list[Word]:
        read = _reader(mixture)
        if not (pieces := [piece for piece in _pieces(gaps) if not self._voiceless(piece, read)]):
            return []
        # A recogniser finds the language and the speaker's average in all that it is given, and gaps are little.
        longest = max(_pieces(stretches), key=lambda piece: piece.end - piece.start)
        found = self._recognised([*pieces, replace(longest, end=min(longest.end, longest.start + _SAMPLE))], read)
        return _all_words({gap.id: joined(gap, found) for gap in gaps})

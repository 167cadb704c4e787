"""What was said in a recording, by whom and when. Times are seconds."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from farfield.audio import SAMPLE_RATE
from farfield.audio.inputs import PathInput, as_path
from farfield.decode.hypotheses import Word


@dataclass(frozen=True)
class TimedWord:
    text: str  # as the model writes it: `$12,`
    start: float
    end: float
    plain: str  # as it is scored: `twelve dollars`


@dataclass(frozen=True)
class TranscriptSegment:
    speaker: str | None  # None if nobody said, or found, who speaks
    start: float
    end: float
    text: str = field(init=False)
    words: tuple[TimedWord, ...] = field(repr=False)
    failed: bool = False  # it had no usable audio

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", " ".join(word.text for word in self.words))

    @property
    def plain(self) -> str:
        """The text as it is scored, without case, digits or punctuation."""
        return " ".join(word.plain for word in self.words)


@dataclass(frozen=True)
class Transcript:
    recording: str
    segments: tuple[TranscriptSegment, ...]  # in order of their starts
    shows_speakers: bool = True  # in text and subtitles; a lone talker whom nobody named needs no label

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        """The segments' words, without names or times."""
        return " ".join(segment.text for segment in self.segments if segment.words)

    @property
    def words(self) -> tuple[TimedWord, ...]:
        """Every speaker's, in order of time."""
        return tuple(sorted((word for segment in self.segments for word in segment.words), key=lambda word: word.start))

    @property
    def speakers(self) -> tuple[str, ...]:
        """In the order in which they first speak."""
        return tuple(dict.fromkeys(segment.speaker for segment in self.segments if segment.speaker))

    def write(self, out: PathInput) -> None:
        """Write or replace a file, in the format of its ending."""
        from farfield.transcribe.formats import write_transcript

        write_transcript(as_path(out), self)


def timed_words(words: Iterable[Word]) -> tuple[TimedWord, ...]:
    """A recogniser's words as people read them: those that one written word stands for are one again."""
    timed: list[TimedWord] = []
    for word in words:
        if word.written == "" and timed:
            timed[-1] = replace(timed[-1], end=word.end / SAMPLE_RATE, plain=f"{timed[-1].plain} {word.text}")
        else:
            text = word.written or word.text
            timed.append(TimedWord(text, word.start / SAMPLE_RATE, word.end / SAMPLE_RATE, word.text))
    return tuple(timed)

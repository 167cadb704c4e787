"""Decoding a front-end's output with Whisper."""

import heapq
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from farfield.choices import Device
from farfield.corpus.manifests import Segment, read_segments
from farfield.corpus.wording import tidy
from farfield.decode.hypotheses import Hypotheses, Word, equal_spans, write_hypotheses, write_summary
from farfield.decode.windows import LONGEST, joined, windows
from farfield.jobs.threads import ordered_map
from farfield.neural.pretrained.audio import SegmentAudio
from farfield.neural.pretrained.checkpoint import locate
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.pretrained.spoken import spoken_words
from farfield.neural.pretrained.whisper import Whisper

logger = logging.getLogger(__name__)

_SEGMENTS_FOR_LANGUAGE = 5


def _spoken(language: str, written: Iterable[tuple[str, int, int]], segment: Segment) -> list[Word]:
    """The words that one written word stands for share its time."""
    words = []
    for text, start, end in written:
        parts = spoken_words(text) if language == "en" else tidy(text).split()
        spans = np.minimum(np.array(equal_spans(start, end, len(parts))) + segment.start, segment.end).tolist()
        words += [Word(part, *span) for part, span in zip(parts, spans, strict=True)]
    return words


def recognise_whisper(
    model: Whisper, segments: Sequence[Segment], read: Callable[[Segment], np.ndarray | None]
) -> Hypotheses:
    longest = heapq.nlargest(_SEGMENTS_FOR_LANGUAGE, segments, key=lambda segment: segment.end - segment.start)
    model.detect_language(samples[:LONGEST] for samples in map(read, longest) if samples is not None)

    def recognise(utterance: tuple[Segment, np.ndarray]) -> tuple[str, list[Word] | None]:
        segment, samples = utterance
        pieces = ((one, samples[one.start - segment.start : one.end - segment.start]) for one in windows(segment))
        return segment.id, joined(segment, {one.id: _spoken(*model.words(own), one) for one, own in pieces})

    usable = ((segment, samples) for segment in segments if (samples := read(segment)) is not None)
    return dict((ordered_map if model.device.type == "cpu" else map)(recognise, usable))


def decode_whisper(
    manifest: Path,
    enhanced: Mapping[str, Path],
    settings: PretrainedSettings,
    tuned_dir: Path | None,
    device: Device,
    out_dir: Path,
) -> None:
    """Write hypotheses in the form of the references. A segment without audio is marked as failed."""
    segments, audio = read_segments(manifest), SegmentAudio(enhanced)
    model = Whisper(
        locate(str(tuned_dir or settings.checkpoint), "whisper"), settings.precision, device, settings.language
    )
    hypotheses = recognise_whisper(model, segments, audio.read)
    write_hypotheses(out_dir, {segment.id: hypotheses.get(segment.id) for segment in segments})
    write_summary(out_dir, {"precision": model.precision, "language": model.language})
    logger.info("Decoded %d of %d segments with %s", len(hypotheses), len(segments), settings.checkpoint)

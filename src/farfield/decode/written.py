"""Decoding with a model that writes its own words, with case and punctuation: Whisper or a transducer."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from farfield.choices import Device
from farfield.corpus.manifests import Segment, read_segments
from farfield.corpus.wording import tidy
from farfield.decode.hypotheses import Hypotheses, Word, equal_spans, write_hypotheses, write_summary
from farfield.decode.windows import joined, windows
from farfield.neural.pretrained.audio import SegmentAudio
from farfield.neural.pretrained.checkpoint import kind_of, locate
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.pretrained.spoken import spoken_words, without_shouting
from farfield.neural.pretrained.writer import Writer, Written

logger = logging.getLogger(__name__)


def load_writer(folder: Path, precision: str, device: Device, language: str | None) -> Writer:
    if kind_of(folder) == "whisper":
        from farfield.neural.pretrained.whisper import Whisper

        return Whisper(folder, precision, device, language)
    from farfield.neural.pretrained.transducer import Transducer

    return Transducer(folder, precision, device, language)


def scored_words(written: Sequence[Written], segment: Segment) -> list[Word]:
    """The words that one written word stands for share its time. A mark that stands alone joins its word."""
    words: list[Word] = []
    opening, latest = "", None
    calmed = without_shouting([word.text for word in written])
    for (text, start, end, english), calm in zip(written, calmed, strict=True):
        parts = spoken_words(calm) if english else tidy(text).split()
        spans = np.minimum(np.array(equal_spans(start, end, len(parts))) + segment.start, segment.end).tolist()
        if parts:
            forms, latest, opening = [opening + text] + [""] * (len(parts) - 1), len(words), ""
            words += [Word(part, a, b, form) for part, (a, b), form in zip(parts, spans, forms, strict=True)]
        elif text in ("«", "„", "¿", "¡", "("):
            opening += f"{text} "
        elif latest is not None and text and not any(map(str.isalnum, text)):
            words[latest] = words[latest]._replace(written=f"{words[latest].written} {text}")
    return words


def recognise_written(
    model: Writer, segments: Sequence[Segment], read: Callable[[Segment], np.ndarray | None]
) -> tuple[Hypotheses, str | None]:
    """Each segment's words, and the usual language if it is known. `read` gives [samples], or None for no audio."""
    whole, read_whole = {piece: segment for segment in segments for piece in windows(segment)}, lru_cache(1)(read)

    def read_piece(piece: Segment) -> np.ndarray | None:
        samples, start = read_whole(whole[piece]), whole[piece].start
        return None if samples is None else samples[piece.start - start : piece.end - start]

    written, language = model.write(list(whole), read_piece)
    hypotheses = {piece.id: scored_words(words, piece) for piece, words in written.items()}
    return {segment.id: joined(segment, hypotheses) for segment in segments}, language


def decode_written(
    manifest: Path,
    enhanced: Mapping[str, Path],
    settings: PretrainedSettings,
    tuned_dir: Path | None,
    device: Device,
    out_dir: Path,
) -> None:
    """Write hypotheses in the form of the references. A segment without audio is marked as failed."""
    folder, segments = locate(str(tuned_dir or settings.checkpoint), settings.kind), read_segments(manifest)
    model = load_writer(folder, settings.precision, device, settings.language)
    hypotheses, language = recognise_written(model, segments, SegmentAudio(enhanced).read)
    write_hypotheses(out_dir, hypotheses)
    write_summary(out_dir, {"precision": model.precision, "language": language})
    decoded = sum(words is not None for words in hypotheses.values())
    logger.info("Decoded %d of %d segments with %s", decoded, len(segments), settings.checkpoint)

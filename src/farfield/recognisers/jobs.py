"""The jobs of a recogniser that has none of its own: they call its `train` and its `load`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from farfield.choices import Device
from farfield.corpus.manifests import read_segments
from farfield.decode.hypotheses import Word, write_hypotheses, write_summary
from farfield.errors import InputError
from farfield.frontend.enhanced import CorpusAudio
from farfield.recognisers.recogniser import Recogniser, Utterances


def train(recogniser: Recogniser, manifest: Path, enhanced: Mapping[str, Path], device: Device, out_dir: Path) -> None:
    recogniser.train(Utterances(read_segments(manifest), CorpusAudio(enhanced).read, out_dir), device, out_dir)


def decode(
    recogniser: Recogniser,
    model_dir: Path | None,
    manifest: Path,
    enhanced: Mapping[str, Path],
    device: Device,
    out_dir: Path,
) -> None:
    """The recogniser is not shown the words that were said."""
    segments = [replace(segment, text="") for segment in read_segments(manifest)]
    hypotheses = recogniser.load(model_dir, device)(Utterances(segments, CorpusAudio(enhanced).read, out_dir))
    if not isinstance(hypotheses, Mapping) or not all(
        isinstance(word, Word) for words in hypotheses.values() for word in words or ()
    ):
        raise InputError(f"{type(recogniser).__name__} must give a list of Words for each segment's id; see one_by_one")
    write_hypotheses(out_dir, {segment.id: hypotheses.get(segment.id) for segment in segments})
    write_summary(out_dir, {})

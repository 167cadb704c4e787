"""The features of utterances that no job has stored."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from farfield.corpus.manifests import write_segments
from farfield.decode.hypotheses import Hypotheses
from farfield.features.settings import FeatureSettings
from farfield.features.store import FeatureSet, StoredFeatures, gather_features
from farfield.frontend.features import extract_segments
from farfield.recognisers.recogniser import Recognise, Utterances


def on_features(settings: Mapping[str, Any], recognise: Callable[[FeatureSet], Hypotheses]) -> Recognise:
    """The features wait on disk, so that memory does not follow a recording's length."""

    def from_audio(utterances: Utterances) -> Hypotheses:
        with TemporaryDirectory(dir=utterances.scratch) as name:
            extract_segments(utterances, FeatureSettings(**settings), folder := Path(name))
            if not StoredFeatures(folder).spans:
                return {}
            write_segments(manifest := folder / "segments.jsonl.gz", utterances.segments)
            (gathered := folder / "gathered").mkdir()
            gather_features(manifest, {segment.meeting: folder for segment in utterances.segments}, gathered)
            return recognise(FeatureSet(gathered))

    return from_audio

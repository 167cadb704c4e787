"""Decoding a set's features with a hybrid network, through the HCLG of the GMM that it learnt from."""

import logging
from pathlib import Path

from farfield.choices import Device
from farfield.decode.graph import load_graph
from farfield.decode.hmm import Heard, HmmDecoder
from farfield.decode.hypotheses import write_hypotheses, write_summary
from farfield.decode.settings import DecodeSettings
from farfield.features.store import Batch, FeatureSet
from farfield.gmm.likelihood import scored
from farfield.gmm.model import Model
from farfield.lang.folder import Lang
from farfield.neural.hybrid import HybridModel

logger = logging.getLogger(__name__)

_USUAL_WEIGHT = 6.0


def decode_hybrid(
    test_dir: Path,
    dev_dir: Path | None,
    lang_dir: Path,
    model_dir: Path,
    graph_dir: Path,
    settings: DecodeSettings,
    device: Device,
    out_dir: Path,
) -> None:
    """Write hypotheses for the test features, with weights tuned on dev unless `settings` fix them.

    The tree and the transitions are those of the GMM that training saved in `model_dir / "gmm"` (`Model.save`), and
    `graph_dir` is that GMM's graph.
    """
    lang, test, dev = Lang.load(lang_dir), FeatureSet(test_dir), FeatureSet(dev_dir) if dev_dir else None
    gmm, network = Model.load(model_dir / "gmm", lang), HybridModel.load(model_dir, device)
    for features in filter(None, (test, dev)):
        network.check_features(features)
    decoder = HmmDecoder(lang, gmm.hmm, load_graph(graph_dir, gmm, lang), settings)

    def hear(features: FeatureSet, batch: Batch) -> Heard:
        return gmm.mixtures, scored(network.scores(features, batch))

    weights = decoder.tune(dev, hear, _USUAL_WEIGHT)
    write_hypotheses(out_dir, decoder.recognise(test, hear, weights))
    write_summary(out_dir, weights._asdict())
    logger.info("Decoded %d of %d segments with %s", len(test.usable), len(test.segments), weights)

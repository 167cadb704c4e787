"""Decoding a set's features with a hybrid network, through the HCLG of the GMM that it learnt from."""

import logging
from pathlib import Path

from farfield.choices import Device
from farfield.decode.graph import load_graph
from farfield.decode.hmm import HmmDecoder, Observed
from farfield.decode.hypotheses import Hypotheses, write_hypotheses, write_summary
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.features.store import Batch, FeatureSet
from farfield.gmm.likelihood import scored
from farfield.gmm.model import Model
from farfield.lang.folder import Lang
from farfield.neural.hybrid import HybridModel

logger = logging.getLogger(__name__)

_USUAL_WEIGHT = 6.0


class HybridDecoder:
    """The tree and the transitions are those of the GMM in `model_dir / "gmm"`, and the graph is that GMM's."""

    def __init__(
        self, lang_dir: Path, model_dir: Path, graph_dir: Path | None, settings: DecodeSettings, device: Device
    ) -> None:
        lang, gmm_dir = Lang.load(lang_dir), model_dir / "gmm"
        self._gmm, self.network = Model.load(gmm_dir, lang), HybridModel.load(model_dir, device)
        self._search = HmmDecoder(lang, self._gmm.hmm, load_graph(graph_dir, gmm_dir, self._gmm, lang), settings)

    def _observe(self, features: FeatureSet, batch: Batch) -> Observed:
        self.network.check_features(features)
        return self._gmm.mixtures, scored(self.network.scores(features, batch))

    def tune(self, dev_dir: Path | None) -> Weights:
        return self._search.tune(dev_dir, self._observe, _USUAL_WEIGHT)

    def recognise(self, test: FeatureSet, weights: Weights) -> Hypotheses:
        return self._search.recognise(test, self._observe, weights)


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
    """Write hypotheses for the test features, with weights tuned on dev unless `settings` fix them."""
    decoder, test = HybridDecoder(lang_dir, model_dir, graph_dir, settings, device), FeatureSet(test_dir)
    write_hypotheses(out_dir, decoder.recognise(test, weights := decoder.tune(dev_dir)))
    write_summary(out_dir, weights._asdict())
    logger.info("Decoded %d of %d segments with %s", len(test.usable), len(test.segments), weights)

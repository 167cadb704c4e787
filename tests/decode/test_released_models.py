"""Folders that version 0.3.0 wrote, from the features of `toy_speech.ToyCorpus`, with what it heard in them."""

from pathlib import Path

import pytest
from toy_speech import new_dir

from farfield.decode.gmm import decode
from farfield.decode.graph import make_graph
from farfield.decode.hypotheses import read_hypotheses
from farfield.decode.settings import DecodeSettings
from farfield.gmm.model import read_alignments, read_training_summary
from farfield.gmm.settings import load_adaptation

RELEASED = Path(__file__).parents[1] / "released/gmm"


@pytest.mark.parametrize(("model", "adaptation"), [("lda", "none"), ("sat", "cmllr")])
def test_a_released_model_hears_the_same_through_its_own_graph_and_a_new_one(tmp_path, model, adaptation):
    folders = RELEASED / "lang", RELEASED / model
    make_graph(*folders, new_dir(tmp_path / "graph"))
    settings = DecodeSettings(lm_weight=4, insertion_penalty=0), load_adaptation(adaptation)
    for graph in (RELEASED / f"{model}.graph", tmp_path / "graph"):
        decode(
            RELEASED / "features",
            None,
            *folders,
            graph,
            *settings,
            None,
            out := new_dir(tmp_path / f"{graph.name}.out"),
        )
        assert read_hypotheses(out) == read_hypotheses(RELEASED / f"{model}.decode")
    frames = sum(map(len, read_alignments(RELEASED / model).values()))
    assert frames == read_training_summary(RELEASED / model)["training_frames"]

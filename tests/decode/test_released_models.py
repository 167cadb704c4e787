"""Folders that version 0.3.0 wrote, from the features of `toy_speech.ToyCorpus`, with what it heard in them."""

import shutil
from pathlib import Path

import pytest
from toy_speech import new_dir

from farfield.decode.gmm import GmmDecoder, decode
from farfield.decode.graph import make_graph
from farfield.decode.hypotheses import read_hypotheses
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.features.store import FeatureSet
from farfield.gmm.model import read_alignments, read_training_summary
from farfield.gmm.settings import load_adaptation
from farfield.recognisers.finding import find_model
from farfield.recognisers.in_place import complete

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


@pytest.mark.parametrize(("model", "adaptation"), [("lda", "none"), ("sat", "cmllr")])
def test_a_released_model_opens_in_place_and_can_be_made_whole(tmp_path, model, adaptation):
    def words(path):
        folder = find_model(str(path)).folder
        decoder = GmmDecoder(folder.lang, folder.path, folder.graph, folder.search)
        return decoder.recognise(FeatureSet(RELEASED / "features"), decoder.tune(None), load_adaptation(adaptation))[0]

    placed, expected = tmp_path / "work/exp/sdm/plp/NE.cmvn" / model, read_hypotheses(RELEASED / f"{model}.decode")
    shutil.copytree(RELEASED / "lang", tmp_path / "work/data/lang/NE")
    for ending, in_work in (("", ""), (".graph", ".graph"), (".decode", f".decode.NE.{adaptation}")):
        shutil.copytree(RELEASED / f"{model}{ending}", f"{placed}{in_work}")
    assert words(placed) == expected
    with pytest.raises(InputError, match=r"run steps/complete_model\.py"):
        words(shutil.copytree(placed, tmp_path / "early"))
    complete(placed)
    shutil.copytree(placed, tmp_path / "alone")
    shutil.rmtree(tmp_path / "work")
    assert words(tmp_path / "alone") == expected

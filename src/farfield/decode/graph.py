"""The decoding graph's folder."""

import logging
from pathlib import Path

import numpy as np
import xxhash

from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.gmm.model import Model
from farfield.gmm.state_graph import StateGraph, expand
from farfield.lang.folder import ARPA, Lang
from farfield.lang.phone_graph import PhoneGraph
from farfield.lang.usage import Usage

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_ARRAYS, _RECORD = "graph.npz", "graph.json"
_BYPASS = 6  # past this many exits, a junction saves more arcs than it costs


def _origin(model: Model, lang: Lang) -> str:
    return xxhash.xxh3_64_hexdigest(model.tree.tobytes() + "\n".join(lang.words).encode())


def _phone_graph(lang: Lang, usage: Usage | None) -> PhoneGraph:
    # A decode needs neither, and starts sooner without them.
    from farfield.lang.arpa import read_arpa
    from farfield.lang.compose import compose_as_used, compose_graph

    if not usage:  # a model of version 1
        return compose_graph(lang)
    return compose_as_used(*read_arpa(lang.folder / ARPA, str), lang, usage)


def _build_graph(model_dir: Path, model: Model, lang: Lang) -> StateGraph:
    phones = _phone_graph(lang, Usage.load(model_dir))
    return expand(phones, np.array([phones.start]), model.hmm, _BYPASS)


def make_graph(lang_dir: Path, model_dir: Path, out_dir: Path) -> None:
    """HCLG, with the pronunciations and pauses that the model found in training. It serves any with the same tree."""
    lang = Lang.load(lang_dir)
    graph = _build_graph(model_dir, model := Model.load(model_dir, lang), lang)
    graph.save(out_dir / _ARRAYS)
    write_record(out_dir / _RECORD, FORMAT_VERSION, {"origin": _origin(model, lang)})
    logger.info("%d nodes and %d arcs", len(graph.pdf), len(graph.arcs))


def fits(directory: Path, model: Model, lang: Lang) -> bool:
    record = directory / _RECORD
    return record.exists() and read_record(record, FORMAT_VERSION)["origin"] == _origin(model, lang)


def load_graph(directory: Path | None, model_dir: Path, model: Model, lang: Lang) -> StateGraph:
    """The graph in `directory`, or without one a new graph."""
    if directory and not fits(directory, model, lang):
        raise InputError(f"{directory}: is no graph, or one for another tree or vocabulary; make the graph again")
    return StateGraph.load(directory / _ARRAYS) if directory else _build_graph(model_dir, model, lang)

"""Decoding a CTC model's stored output: greedily, or through HLG with the recipe's search or with k2."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from farfield.choices import Decoder
from farfield.corpus.manifests import Segment
from farfield.decode.ctc_graph import graph_scores, load_ctc_graph
from farfield.decode.ctc_greedy import greedy_words, timed_word
from farfield.decode.ctc_times import word_frames
from farfield.decode.hypotheses import Hypotheses, Word, write_hypotheses, write_summary
from farfield.decode.k2_decode import K2Decoder, load_rescorer
from farfield.decode.k2_search import k2_search
from farfield.decode.k2_settings import K2Settings
from farfield.decode.search import Weights, search
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import count_word_errors, tune
from farfield.errors import InputError
from farfield.gmm.state_graph import StateGraph
from farfield.jobs.threads import ordered_map
from farfield.lang.folder import ARPA, Lang
from farfield.lang.subwords import Units
from farfield.neural.emissions import Emissions, as_stored

logger = logging.getLogger(__name__)

_USUAL_WEIGHT = 0.5
# CTC output is so sharp that one wrong frame can throw the best path out of an HMM's beam. k2 keeps a least number
# of paths instead.
_BEAM_FACTOR = 2
_BATCH_FRAMES = 10_000

# For each of several weights, the words of each usable segment.
_Recognise = Callable[[Emissions, Sequence[Weights]], list[list[list[str]]]]


def timed_words(
    words: Sequence[str], log_probs: np.ndarray, units: Units, frame_shift: int, start: int, end: int
) -> list[Word]:
    """Place decoded words in the samples from `start` to `end`, for which `log_probs` is [frames, units]."""
    frames = word_frames(words, log_probs, units)
    return [timed_word(word, *span, frame_shift, start, end) for word, span in zip(words, frames, strict=True)]


def search_hlg(
    graph: StateGraph, segments: Iterable[np.ndarray], units: Units, trials: Sequence[Weights], settings: DecodeSettings
) -> list[list[list[int]]]:
    """For each of `trials`, the best words of each segment's [frames, units] log-probabilities."""
    scores = ([graph_scores(log_probs, units)] for log_probs in segments)
    wider = settings.model_copy(update={"beam": _BEAM_FACTOR * settings.beam})
    return search(graph, scores, np.zeros((len(units), 2)), trials, wider)


def _recognise_hlg(
    graph: StateGraph, lang: Lang, settings: DecodeSettings, emissions: Emissions, trials: Sequence[Weights]
) -> list[list[list[str]]]:
    def search_batch(batch: list[Segment]) -> list[list[list[int]]]:
        return search_hlg(graph, map(emissions.read, batch), emissions.units, trials, settings)

    sentences: list[list[list[str]]] = [[] for _ in trials]
    for found in ordered_map(search_batch, emissions.batches(_BATCH_FRAMES)):
        for own, more in zip(sentences, found, strict=True):
            own += ([lang.words[word] for word in words] for words in more)
    return sentences


def _tune(recognise: _Recognise, dev: Emissions | None, settings: DecodeSettings) -> Weights:
    def count_errors(emissions: Emissions, trials: list[Weights]) -> list[int]:
        said = [segment.words for segment in emissions.usable]
        if not any(said):
            raise InputError(f"{emissions.directory}: no segment has both output and words, so nothing can be tuned")
        return [count_word_errors(said, sentences) for sentences in recognise(emissions, trials)]

    return tune(partial(count_errors, dev) if dev else None, settings, _USUAL_WEIGHT)


def ctc_reader(
    units: Units, frame_shift: int, lang_and_graph: tuple[Path, Path] | None, settings: DecodeSettings
) -> Callable[[Iterable[tuple[Segment, np.ndarray]]], Hypotheses]:
    """What `decode_ctc` does with HLG or greedily, for output that is not stored and weights that are tuned."""
    if lang_and_graph:
        lang, weights = Lang.load(lang_and_graph[0]), tune(None, settings, _USUAL_WEIGHT)
        graph, _ = load_ctc_graph(lang_and_graph[1], units, lang)

    def read(output: tuple[Segment, np.ndarray]) -> tuple[str, list[Word] | None]:
        if (stored := as_stored(output[1])) is None:
            return output[0].id, None
        segment, log_probs, words_in = output[0], stored.astype(np.float32), partial(greedy_words)
        if lang_and_graph:
            ((numbers,),) = search_hlg(graph, [log_probs], units, [weights], settings)
            words_in = partial(timed_words, [lang.words[number] for number in numbers])
        return segment.id, words_in(log_probs, units, frame_shift, segment.start, segment.end)

    return lambda outputs: dict(map(read, outputs))


def decode_ctc(
    test_dir: Path,
    dev_dir: Path | None,
    lang_dir: Path | None,
    graph_dir: Path | None,
    decoder: Decoder,
    settings: DecodeSettings,
    k2: K2Settings,
    rescoring_lang_dir: Path | None,
    out_dir: Path,
) -> None:
    """Write hypotheses for the emissions in `test_dir`. Greedy decoding needs no other folder.

    `rescoring_lang_dir` is the lang folder that `k2.rescoring_lang` describes, if it describes one.
    """
    test = Emissions(test_dir)
    summary: dict[str, Any] = {"decoder": decoder}
    readers: Iterable[Callable[..., list[Word]]] = [greedy_words] * len(test.usable)
    if decoder != "greedy":
        if not (lang_dir and graph_dir):
            raise InputError(f"decoder '{decoder}' needs a lang folder and a graph")
        lang, dev = Lang.load(lang_dir), Emissions(dev_dir) if dev_dir else None
        if dev and dev.units != test.units:
            raise InputError(f"{dev_dir}: has other units than {test_dir}; both must come from one model")
        graph, unspelt = load_ctc_graph(graph_dir, test.units, lang)
        if decoder == "hlg":
            recognise = partial(_recognise_hlg, graph, lang, settings)
            weights = _tune(recognise, dev, settings)
            (sentences,) = recognise(test, [weights])
        else:
            if k2.rescoring_order and not rescoring_lang_dir:
                raise InputError(f"'rescoring_order' needs a lang folder of order {k2.rescoring_order}")
            arpa = rescoring_lang_dir / ARPA if rescoring_lang_dir else k2.rescoring_arpa
            with k2_search(graph, settings, k2) as lattices:
                own = K2Decoder(lattices, lang.words, k2, load_rescorer(arpa, lang.words) if arpa else None)
                weights = _tune(lambda part, trials: [own.best_words(part, one) for one in trials], dev, settings)
                sentences, error_rates = own.decode(test, weights, out_dir)
            summary |= {"rescored": bool(arpa), **error_rates}
        summary |= {**weights._asdict(), "unspelt_words": len(unspelt)}
        readers = [partial(timed_words, words) for words in sentences]

    hypotheses: dict[str, list[Word] | None] = dict.fromkeys(segment.id for segment in test.segments)
    for segment, read in zip(test.usable, readers, strict=True):
        hypotheses[segment.id] = read(test.read(segment), test.units, test.frame_shift, segment.start, segment.end)
    write_hypotheses(out_dir, hypotheses)
    write_summary(out_dir, summary)
    logger.info("Decoded %d of %d segments with %s", len(test.usable), len(test.segments), summary)

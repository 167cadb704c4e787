"""The graphs and both searches against trying every word sequence, pronunciation and pause."""

import itertools

import numpy as np
import pytest
from toy_speech import ToyCorpus, plain_scores, random_mixtures

from farfield.corpus.manifests import Segment
from farfield.decode.look_ahead import look_ahead_of
from farfield.decode.search import Weights, search
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import spread_sample, tune
from farfield.gmm.align import align, compile_transcripts, word_spans
from farfield.gmm.likelihood import observe, segment_scores
from farfield.gmm.state_graph import expand, topology
from farfield.gmm.tree import contexts, look_up, monophone_tree
from farfield.lang.compose import compose_graph
from farfield.lang.phone_graph import EPSILON, POSITIONS, mark_positions


@pytest.fixture(scope="module")
def lang(tmp_path_factory):
    return ToyCorpus(tmp_path_factory.mktemp("toy")).lang


def random_model(rng, lang):
    tree = monophone_tree(len(lang.phones))
    tree[:, 2 * POSITIONS :] = 3 * tree[:, 2 * POSITIONS :] - 12 + rng.integers(0, 3, tree[:, 2 * POSITIONS :].shape)
    return tree, random_mixtures(rng, tree.max() + 1, 4)


def pdfs_of(tree, marked):
    bases = [0, *(label // POSITIONS for label in marked), 0]
    return [pdf for i, label in enumerate(marked) for pdf in tree[bases[i], label, bases[i + 2]]]


def best_score(pdfs, scores, stay):
    """Plain Viterbi through a chain of states."""
    best = np.full(len(pdfs) + 1, -np.inf)
    best[0] = 0
    for frame in scores:
        best[1:] = np.maximum(best[1:] + np.log(stay[pdfs]), best[:-1] + np.log(1 - stay[pdfs])) + frame[pdfs]
        best[0] = -np.inf
    return best[-1]


def paths(graph, state, phones_left, marked=(), words=(), cost=0.0):
    if marked and graph.final[state] < np.inf:
        yield marked, words, cost + graph.final[state]
    for arc in range(graph.first[state], graph.first[state + 1]):
        read = () if graph.label[arc] == EPSILON else (graph.label[arc],)
        if len(read) <= phones_left:
            said = (*words, graph.word[arc]) if graph.word[arc] else words
            yield from paths(
                graph, graph.target[arc], phones_left - len(read), marked + read, said, cost + graph.cost[arc]
            )


@pytest.mark.parametrize("bypass", [0, 6])
@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_of_all_paths(lang, seed, bypass):
    rng, phones = np.random.default_rng(seed), compose_graph(lang)
    tree, mixtures = random_model(rng, lang)
    graph, weights = expand(phones, np.array([phones.start]), topology(tree), bypass), Weights(0.5, -1.0 + seed)
    frames, offsets = 2 * rng.normal(size=(45, 4)).astype(np.float32), np.array([0, 17, 31, 45])
    cheapest = {}
    for marked, words, cost in paths(phones, phones.start, 5):
        total = cost + weights.insertion_penalty * len(words)
        cheapest[marked] = min(cheapest.get(marked, (np.inf,)), (total, list(words)))

    scores, wide = (
        segment_scores(mixtures.packed, observe(frames), offsets),
        DecodeSettings(beam=1000, max_active=10**6),
    )
    _, found = search(graph, scores, mixtures.transitions, [Weights(3.0, 2.0), weights], wide)
    whole = np.split(plain_scores(mixtures, frames), offsets[1:-1])
    in_pieces = (np.array_split(one, 20) for one in whole)
    assert search(graph, in_pieces, mixtures.transitions, [weights], wide) == [found]
    in_pieces, look_ahead = (np.array_split(one, 3) for one in whole), look_ahead_of(graph, mixtures.pdfs)
    assert search(graph, in_pieces, mixtures.transitions, [weights], wide, look_ahead) == [found]

    for words, own in zip(found, np.split(frames, offsets[1:-1]), strict=True):
        scores = plain_scores(mixtures, own)
        totals = (
            (cost - best_score(pdfs_of(tree, marked), scores, mixtures.stay) / weights.lm_weight, said)
            for marked, (cost, said) in cheapest.items()
        )
        assert words == min(totals)[1]


def test_looking_ahead_lets_a_narrow_search_find_the_best_path_more_often(lang):
    rng, phones = np.random.default_rng(0), compose_graph(lang)
    tree, pdfs = monophone_tree(len(lang.phones)), 3 * len(lang.phones)
    graph = expand(phones, np.array([phones.start]), topology(tree), 6)
    segments = [[2 * rng.normal(size=(40, pdfs))] for _ in range(200)]

    def found(beam, look_ahead=None):
        settings = DecodeSettings(beam=beam, max_active=10**6)
        return search(graph, segments, np.full((pdfs, 2), np.log(0.5)), [Weights(1.0, 0.0)], settings, look_ahead)[0]

    best = found(1000)
    blind, sighted = (
        sum(words != right for words, right in zip(found(12, look_ahead), best, strict=True))
        for look_ahead in (None, look_ahead_of(graph, pdfs))
    )
    assert sighted < 0.8 * blind


@pytest.mark.parametrize("seed", range(6))
def test_the_alignment_is_the_best_of_all_pronunciations_and_pauses(lang, seed):
    rng, words = np.random.default_rng(seed), ["it", "a", "it", "unheard"]
    tree, mixtures = random_model(rng, lang)
    frames, offsets = rng.normal(size=(75, 4)).astype(np.float32), np.array([0, 70, 75])
    scores, pause = plain_scores(mixtures, frames[:70]), [[], mark_positions([0])]
    spoken = [list(map(mark_positions, lang.pronunciations.get(word, [(1,)]))) for word in words]
    choices = itertools.product(pause, *(options for variants in spoken for options in (variants, pause)))
    best = max(
        best_score(pdfs_of(tree, np.concatenate(choice).astype(int)), scores, mixtures.stay) for choice in choices
    )

    labels = align(compile_transcripts([words, words], lang), offsets, observe(frames), mixtures, topology(tree))

    pdfs = look_up(tree, contexts(labels, offsets, len(lang.phones)))[:70]
    stays = np.diff(labels[:70], prepend=-1) == 0
    moves = np.log(np.where(stays, mixtures.stay[pdfs], 1 - mixtures.stay[pdfs]))
    assert (scores[np.arange(70), pdfs] + moves).sum() == pytest.approx(best, abs=1e-3)
    assert len(word_spans(labels[:70])) == len(words)
    assert (labels[70:] == -1).all(), "five frames cannot hold four words"


def test_segments_too_short_for_any_word_decode_to_little(lang):
    rng, phones = np.random.default_rng(0), compose_graph(lang)
    tree, mixtures = random_model(rng, lang)
    graph = expand(phones, np.array([phones.start]), topology(tree), 6)
    frames = rng.normal(size=(6, 4)).astype(np.float32)
    scores = segment_scores(mixtures.packed, observe(frames), np.array([0, 1, 3, 6]))
    (found,) = search(graph, scores, mixtures.transitions, [Weights(10.0, 0.0)], DecodeSettings())
    assert [len(words) <= 1 for words in found] == [True] * 3


@pytest.mark.parametrize(("weight", "penalty"), [(9.0, 0.0), (13.0, -1.0), (22.0, 2.0)])
def test_tuning_finds_the_bottom_of_a_known_error_surface(weight, penalty):
    def errors(trials):
        return [round(1000 + 900 * np.log(lm / weight) ** 2 + 20 * (each - penalty) ** 2) for lm, each in trials]

    assert tune(errors, DecodeSettings(), 13.0) == pytest.approx((weight, penalty), abs=0.3)
    assert tune(errors, DecodeSettings(lm_weight=5), 13.0) == pytest.approx((5, penalty), abs=0.3)


def test_a_large_dev_part_is_sampled_from_all_speakers():
    segments = [Segment(f"u{index}", "m", f"s{index // 100}", 0, 1, "a b c d") for index in range(1000)]
    sample = spread_sample(segments, 400)
    assert len(sample) == 100
    assert len({one.speaker for one in segments if one.id in sample}) == 10
    assert len(spread_sample(segments, 4000)) == 1000

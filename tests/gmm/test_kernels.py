from dataclasses import astuple
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_speech import TORCH_DEVICES, plain_gaussian_scores, plain_scores, random_mixtures

from farfield.gmm import torch_mixtures
from farfield.gmm.likelihood import BLOCK, Observations, load_block, new_block, score_pdfs
from farfield.gmm.mixtures import Mixtures, estimate, mix_up
from farfield.gmm.posteriors import Accumulator, certain, expected_parameters, posteriors
from farfield.gmm.tree import STATES, contexts, monophone_tree, roots
from farfield.gmm.tying import FOLDS, build_tree
from farfield.lang.phone_graph import POSITIONS

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(1, 80), st.integers(4, 40), st.integers(1, BLOCK))
def test_likelihoods_equal_the_plain_formula(seed, dimension, pdfs, count):
    rng = np.random.default_rng(seed)
    mixtures = random_mixtures(rng, pdfs, dimension, most=19)
    speech, silence = 2 * rng.normal(size=(2, count + 3, dimension)).astype(np.float32)
    block = new_block(mixtures.packed, dimension)
    load_block(Observations(speech, silence, 1.5), 3, count + 3, block)
    score_pdfs(mixtures.packed, 0, pdfs, 1.5, block)
    expected = plain_scores(mixtures, speech[3:])
    expected[:, :3] = plain_scores(mixtures, silence[3:])[:, :3] + 1.5
    np.testing.assert_allclose(block.scores.reshape(pdfs, BLOCK)[:, :count].T, expected, rtol=1e-5, atol=1e-4)


@given(seeds, st.integers(1, 50))
def test_statistics_equal_the_plain_e_step(seed, dimension):
    rng = np.random.default_rng(seed)
    mixtures = random_mixtures(rng, 5, dimension)
    frames, pdfs = rng.normal(size=(60, dimension)).astype(np.float32), rng.integers(-1, 5, 60).astype(np.int32)
    frames_used = frames[pdfs >= 0]
    scores = np.where(mixtures.owner == pdfs[:, None], plain_gaussian_scores(mixtures, frames), -np.inf)[pdfs >= 0]
    total = np.logaddexp.reduce(scores, axis=1)
    gamma = np.exp(scores - total[:, None])

    shares, log_likelihood = posteriors(mixtures, frames, pdfs)
    found = Accumulator(len(mixtures.weights), dimension).add(shares, frames).statistics()
    assert log_likelihood == pytest.approx(total.sum(), abs=0.1)
    np.testing.assert_allclose(found.count, gamma.sum(0), atol=0.02)
    np.testing.assert_allclose(found.total, gamma.T @ frames_used, atol=0.03)
    np.testing.assert_allclose(found.squares, gamma.T @ frames_used**2, atol=0.05)
    precisions = expected_parameters(mixtures, shares)[1]
    np.testing.assert_allclose(precisions[pdfs >= 0], gamma @ (1 / mixtures.variances), atol=0.01)


@pytest.mark.parametrize("device", TORCH_DEVICES)
@given(seeds, st.integers(1, 50), st.sampled_from([1, 5000, 2**26]))
def test_torch_gives_the_plain_likelihoods_and_the_kernels_statistics(device, seed, dimension, at_once):
    rng = np.random.default_rng(seed)
    mixtures = random_mixtures(rng, 7, dimension)
    speech, silence = rng.normal(size=(2, 40, dimension)).astype(np.float32)
    pdfs, others = rng.integers(-1, 7, 40).astype(np.int32), rng.normal(size=(40, 3)).astype(np.float32)
    with mock.patch.object(torch_mixtures, "VALUES_AT_ONCE", at_once):
        model = torch_mixtures.TorchMixtures(mixtures, device)
        scores, sums = model.scores(Observations(speech, silence, 1.5)), model.new_sums(3)
        log_likelihood = model.add(sums, speech, pdfs, others) + model.add(sums, speech, np.full(40, -1), others)
    expected = plain_scores(mixtures, speech)
    expected[:, :3] = plain_scores(mixtures, silence)[:, :3] + 1.5
    np.testing.assert_allclose(scores, expected, rtol=1e-5, atol=1e-4)
    shares, total = posteriors(mixtures, speech, pdfs)
    assert log_likelihood == pytest.approx(total, abs=0.01)
    truth = Accumulator(len(mixtures.weights), 3).add(shares, others).statistics()
    for found, wanted in zip(astuple(model.statistics(sums)), astuple(truth), strict=True):
        np.testing.assert_allclose(found, wanted, atol=0.01)


def test_mixing_up_recovers_a_known_mixture():
    rng = np.random.default_rng(0)
    means, weights = np.array([[-4.0, 0], [4, 2]]), np.array([0.3, 0.7])
    frames = (means[rng.choice(2, 20_000, p=weights)] + rng.normal(size=(20_000, 2)) * [1, 2]).astype(np.float32)
    pdfs, visits = np.zeros(len(frames), np.int32), np.array([5000.0])
    mixtures = estimate(np.zeros(1, int), Accumulator(1, 2).add(certain(pdfs), frames).statistics(), visits)
    mixtures = mix_up(mixtures, np.array([len(frames)]), 2, rng)
    for _ in range(60):
        shares, _ = posteriors(mixtures, frames, pdfs)
        mixtures = estimate(mixtures.owner, Accumulator(2, 2).add(shares, frames).statistics(), visits)
    order = mixtures.means[:, 0].argsort()
    np.testing.assert_allclose(mixtures.weights[order], weights, atol=0.01)
    np.testing.assert_allclose(mixtures.means[order], means, atol=0.08)
    np.testing.assert_allclose(mixtures.variances, [[1, 4], [1, 4]], rtol=0.06)
    assert mixtures.stay[0] == pytest.approx(0.75, abs=0.01)


def test_constant_frames_and_unseen_states_give_a_finite_model():
    frames, pdfs = np.ones((50, 3), np.float32), np.zeros(50, np.int32)
    mixtures: Mixtures = estimate(np.arange(2), Accumulator(2, 3).add(certain(pdfs), frames).statistics(), np.zeros(2))
    assert np.isfinite(plain_scores(mixtures, frames)).all()
    assert np.isfinite(mixtures.packed.constant).all()


def test_contexts_cross_words_but_not_segments():
    marked = np.array([2 * POSITIONS + 3, 2 * POSITIONS + 3, 3 * POSITIONS + 3, 4 * POSITIONS + 3])
    labels = np.concatenate([(marked[:, None] * STATES + [0, 0, 1, 2]).ravel(), [-1, -1]]).astype(np.int16)
    found = contexts(labels, np.array([0, 12, 16, 18]), phones=5)
    left, centre, right, state = np.unravel_index(found[:16], monophone_tree(5).shape)
    assert left[::4].tolist() == [0, 2, 2, 0]
    assert right[::4].tolist() == [2, 3, 0, 0]
    assert centre[::4].tolist() == marked.tolist()
    assert state[:4].tolist() == [0, 0, 1, 2]
    assert found[16:].tolist() == [-1, -1]


def grown(frames, indices, leaves):
    seen, rows = np.unique(np.ravel_multi_index(indices, (*monophone_tree(8).shape, FOLDS)), return_inverse=True)
    statistics = Accumulator(len(seen), frames.shape[1]).add(certain(rows), frames.astype(np.float32)).statistics()
    return build_tree(seen, statistics, phones=8, leaves=leaves)


@given(seeds)
def test_the_tree_stops_at_the_contexts_that_matter_and_does_not_tell_speakers_apart(seed):
    """Speakers differ, and each is alone in saying one right context. One split is real."""
    rng = np.random.default_rng(seed)
    left, state, speaker = rng.integers(2, 8, 6000), rng.integers(0, 3, 6000), rng.integers(0, FOLDS, 6000)
    frames = rng.normal(size=(6000, 40)) + 0.5 * rng.normal(size=(FOLDS, 40))[speaker]
    frames[:, -1] += 4 * ((state == 1) & (left == 3))
    tree = grown(frames, (left, np.full(6000, 2 * POSITIONS), 2 + speaker, state, speaker), 1000)
    assert (tree[:, :, 2:6] == tree[:, :, 2:3]).all()
    assert len(np.unique(tree[2:, 2 * POSITIONS, 2, 1])) == 2
    assert roots(tree).tolist() == sorted([*range(8 * STATES), 2 * STATES + 1])


def test_the_tree_finds_the_context_that_matters_and_extends_it_to_unseen_ones():
    """Phones 2-4 sound alike and so do 5-7; only the first state of phone 2 depends on its left neighbour's group."""
    rng = np.random.default_rng(1)
    left, phone, right = rng.integers(2, 8, (3, 40_000))
    state = rng.integers(0, 3, len(left))
    unseen = (phone == 2) & (left == 7)
    left, phone, right, state = (values[~unseen] for values in (left, phone, right, state))
    frames = rng.normal(size=(len(left), 2))
    frames[:, 0] += 8 * (phone >= 5)
    frames[:, 1] += 3 * ((phone == 2) & (state == 0) & (left >= 5))

    tree = grown(frames, (left, phone * POSITIONS, right, state, rng.integers(0, FOLDS, len(left))), 8 * STATES + 1)

    by_left = tree[:, 2 * POSITIONS, 3, 0]
    assert by_left[2] == by_left[3] == by_left[4] != by_left[5] == by_left[6] == by_left[7]
    assert len(np.unique(tree)) == 8 * STATES + 1
    assert (tree[:, :POSITIONS] == np.arange(STATES)).all()

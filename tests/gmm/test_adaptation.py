import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from toy_speech import plain_scores, random_mixtures

from farfield.gmm.adapt import adapted, estimate_transforms, gather_evidence
from farfield.gmm.mean_shifts import held_out_shifts, residuals
from farfield.gmm.settings import AdaptationSettings

PDFS, DIMENSION = 40, 6


def random_transform(rng, blocks=1):
    size = DIMENSION // blocks
    matrix = block_diag(*(np.eye(size) + 0.15 * rng.normal(size=(size, size)) for _ in range(blocks)))
    return np.column_stack([matrix, 0.5 * rng.normal(size=DIMENSION)])


def draw(rng, mixtures, count, method, speech, silence):
    """Frames that the given transforms explain exactly, and their pdfs."""
    pdfs = np.where(rng.random(count) < 0.4, rng.integers(0, 3, count), rng.integers(6, PDFS, count)).astype(np.int32)
    chosen = np.searchsorted(np.cumsum(mixtures.weights), pdfs + rng.random(count) * 0.9999)
    means, noise = mixtures.means[chosen], np.sqrt(mixtures.variances[chosen]) * rng.normal(size=(count, DIMENSION))
    transform = np.where((pdfs < 3)[:, None, None], silence, speech)
    matrix, bias = transform[:, :, :-1], transform[:, :, -1]
    if method == "mllr":
        return (np.einsum("tij,tj->ti", matrix, means) + bias + noise).astype(np.float32), pdfs
    return np.linalg.solve(matrix, (means + noise - bias)[:, :, None])[:, :, 0].astype(np.float32), pdfs


def adapt(mixtures, frames, pdfs, settings, blocks=1, current=None):
    evidence = gather_evidence(mixtures, frames, pdfs, current, settings.method == "cmllr", blocks)
    return estimate_transforms([evidence], ["sit"], settings)[0]


def log_likelihood(mixtures, frames, pdfs, transforms):
    mixtures, observations = adapted(transforms, mixtures, frames)
    total = plain_scores(mixtures, observations.along(pdfs))[np.arange(len(pdfs)), pdfs].sum()
    if transforms and transforms.constrained:
        total += len(pdfs) * np.linalg.slogdet(transforms.speech[:, :-1])[1]
        total += (pdfs < 3).sum() * observations.silence_bonus
    return total


@pytest.mark.parametrize("method", ["cmllr", "mllr"])
@pytest.mark.parametrize("blocks", [1, 2])
def test_known_transforms_are_recovered(method, blocks):
    rng = np.random.default_rng(3)
    mixtures = random_mixtures(rng, PDFS, DIMENSION, most=12)
    mixtures.means[:] *= 3
    speech, silence = random_transform(rng, blocks), random_transform(rng, blocks)
    frames, pdfs = draw(rng, mixtures, 40_000, method, speech, silence)
    found = None
    for _ in range(12):
        found = adapt(mixtures, frames, pdfs, AdaptationSettings(method=method), blocks, found)
    np.testing.assert_allclose(found.speech, speech, atol=0.05)
    np.testing.assert_allclose(found.silence, silence, atol=0.08)
    assert (found.speech[speech == 0] == 0).all()
    assert found.back_offs == ()


@given(st.integers(0, 10**6), st.sampled_from(["cmllr", "mllr"]), st.integers(200, 2500), st.booleans())
def test_the_likelihood_never_falls(seed, method, count, matched):
    rng = np.random.default_rng(seed)
    mixtures = random_mixtures(rng, PDFS, DIMENSION)
    truth = [np.eye(DIMENSION, DIMENSION + 1) if matched else random_transform(rng) for _ in range(2)]
    frames, pdfs = draw(rng, mixtures, count, method, *truth)
    unadapted, found = log_likelihood(mixtures, frames, pdfs, None), None
    for _ in range(3):
        found = adapt(mixtures, frames, pdfs, AdaptationSettings(method=method), current=found)
        assert log_likelihood(mixtures, frames, pdfs, found) > unadapted


@pytest.mark.parametrize(
    ("count", "back_offs"),
    [
        (1000, ("pooled silence transform",)),
        (600, ("pooled speech transform", "pooled silence transform")),
        (100, ("one diagonal transform",)),
        (20, ("no transform",)),
    ],
)
def test_too_little_speech_backs_off_and_says_so(count, back_offs):
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, PDFS, DIMENSION)
    frames, pdfs = draw(rng, mixtures, count, "cmllr", random_transform(rng), random_transform(rng))
    found = adapt(mixtures, frames, pdfs, AdaptationSettings(method="cmllr"))
    assert found.back_offs == back_offs
    assert np.count_nonzero(found.speech[:, :-1]) == (DIMENSION**2 if count >= 600 else DIMENSION)
    assert np.array_equal(found.speech, np.eye(DIMENSION, DIMENSION + 1)) == (count == 20)


def test_a_posture_gets_its_own_transform_only_with_enough_speech():
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, PDFS, DIMENSION, most=1)
    sitting, standing = random_transform(rng), random_transform(rng)
    data = [
        draw(rng, mixtures, n, "cmllr", one, one) for n, one in ((20_000, sitting), (20_000, standing), (200, sitting))
    ]
    evidence = [gather_evidence(mixtures, frames, pdfs, None, True, 1) for frames, pdfs in data]
    settings = AdaptationSettings(method="cmllr", by_posture=True)
    sit, stand, other = estimate_transforms(evidence, ["sit", "stand", "unlabelled"], settings)
    np.testing.assert_allclose(sit.speech, sitting, atol=0.06)
    np.testing.assert_allclose(stand.speech, standing, atol=0.06)
    assert other.back_offs == ("speaker's transforms for a posture",)


@pytest.mark.parametrize("method", ["cmllr", "mllr"])
def test_a_duplicated_channel_gives_finite_transforms(method):
    rng = np.random.default_rng(0)
    frames, pdfs = np.tile(rng.normal(size=(3000, 3)).astype(np.float32), 2), np.full(3000, 7, np.int32)
    found = adapt(random_mixtures(rng, PDFS, DIMENSION), frames, pdfs, AdaptationSettings(method=method))
    assert np.abs(found.speech).max() < 100


def test_mean_shifts_are_recovered_from_the_other_batches_and_spread_to_unheard_pdfs():
    rng, same = np.random.default_rng(0), np.eye(DIMENSION, DIMENSION + 1)
    mixtures = random_mixtures(rng, PDFS, DIMENSION, most=1)
    roots = np.minimum(np.arange(PDFS), PDFS - 2)  # the last two pdfs are of one state
    truth = rng.normal(size=(PDFS, DIMENSION))[roots]
    batches = []
    for wrong in (0, 0, 0, 5):
        frames, pdfs = draw(rng, mixtures, 60_000, "cmllr", same, same)
        frames += truth[pdfs] + wrong * (pdfs == 10)[:, None]
        batches.append(residuals(mixtures, frames, np.where(pdfs == PDFS - 1, -1, pdfs)))
    *_, misled, own = held_out_shifts(batches, roots)
    np.testing.assert_allclose(own[6:], truth[6:], atol=0.15)
    assert (misled[10] - truth[10] > 1).all()
    assert not held_out_shifts(batches[:1], roots)[0].any()

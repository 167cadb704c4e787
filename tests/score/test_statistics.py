import numpy as np
import pytest

from farfield.score.statistics.bootstrap import Rate, _resample, estimate

STUDIES, COLUMNS = 40, 50  # 2,000 trials: a rate of 5 % is known to about half a point


def trials(speakers, unevenness, make_rates):
    """Estimates from many made-up studies whose speakers say a lognormal number of words."""
    rng = np.random.default_rng(speakers)
    results = []
    for seed in range(STUDIES):
        words = np.maximum(5, 500 * rng.lognormal(0, unevenness, speakers)).astype(int)
        results += estimate(make_rates(rng, words), 500, seed)
    return results


def skills(rng, words, mean=0.3, spread=0.3):
    return mean * rng.lognormal(-(spread**2) / 2, spread, (len(words), COLUMNS))


def errors(rng, words, chance):
    """Each system also suits some speakers better than others, which a test over words would miss."""
    return rng.binomial(words[:, None], np.clip(chance + rng.normal(0, 0.02, chance.shape), 0, 1))


def paired(gap):
    def make_rates(rng, words):
        chance = skills(rng, words)
        return [Rate(errors(rng, words, chance + gap) - errors(rng, words, chance), words)]

    return make_rates


SIZES = pytest.mark.parametrize(("speakers", "unevenness"), [(g, u) for g in (4, 6, 8, 16) for u in (0.2, 1.0)])


@SIZES
def test_intervals_cover_the_true_rate(speakers, unevenness):
    results = trials(speakers, unevenness, lambda rng, words: [Rate(errors(rng, words, skills(rng, words)), words)])
    assert 0.93 <= np.mean([result.low <= 30 <= result.high for result in results]) <= 0.99


@SIZES
def test_equal_systems_rarely_differ(speakers, unevenness):
    assert 0.01 <= np.mean([result.significant for result in trials(speakers, unevenness, paired(0))]) <= 0.06


@SIZES
def test_equal_classes_rarely_differ(speakers, unevenness):
    def make_rates(rng, words):
        chance, other = skills(rng, words), rng.permutation(words)
        return [Rate(errors(rng, words, chance), words), Rate(-errors(rng, other, chance), other)]

    assert np.mean([result.significant for result in trials(speakers, unevenness, make_rates)]) <= 0.06


@pytest.mark.parametrize("speakers", [4, 8, 16])
def test_the_detectable_gap_is_found_about_four_times_in_five(speakers):
    gap = np.median([result.detectable for result in trials(speakers, 0.2, paired(0))])
    power = np.mean([result.low > 0 for result in trials(speakers, 0.2, paired(gap / 100))])
    assert 0.72 <= power <= 0.88


@pytest.mark.parametrize(("speakers", "gap"), [(4, 0.25), (8, 0.08), (16, 0.04)])
def test_large_gaps_are_found(speakers, gap):
    assert np.mean([result.low > 0 for result in trials(speakers, 0.2, paired(gap))]) >= 0.9


def test_p_value_and_interval_agree():
    results = trials(8, 0.5, paired(0.03))
    assert {result.significant for result in results} == {True, False}
    assert all(result.significant == (result.p <= 0.05) for result in results)


def test_matrix_jackknife_equals_leaving_units_out():
    rng = np.random.default_rng(0)
    rates = [Rate(rng.integers(-90, 90, (6, 3)) * 1.0, rng.integers(100, 300, 6) * 1.0) for _ in range(2)]
    picked = np.array([0, 0, 2, 3, 5, 5])

    def total(units):
        return sum(rate.errors[units].sum(axis=0) / rate.words[units].sum() for rate in rates)

    moves = np.array([total(np.delete(picked, i)) - total(picked) for i in range(6)])
    (value,), (error,) = _resample(rates, np.bincount(picked)[None] * 1.0)
    np.testing.assert_allclose(value, total(picked))
    np.testing.assert_allclose(error, np.sqrt((moves**2).sum(axis=0) * 5 / 6))


def test_result_follows_the_seed_and_no_other_column():
    rng = np.random.default_rng(0)
    rate = Rate(rng.integers(0, 90, (5, 600)), rng.integers(200, 300, 5))
    together = estimate([rate], 2000, 1)
    (alone,) = estimate([Rate(rate.errors[:, -1:], rate.words)], 2000, 1)
    assert (alone.low, alone.p) == pytest.approx((together[-1].low, together[-1].p))
    assert together == estimate([rate], 2000, 1) != estimate([rate], 2000, 2)


def test_no_words_or_one_speaker_give_no_interval():
    (nothing,) = estimate([Rate(np.array([[2], [0]]), np.array([0, 0]))], 200, 0)
    (single,) = estimate([Rate(np.array([[2], [1]]), np.array([10, 0]))], 200, 0)
    assert np.isnan(nothing.value)
    assert single.value == pytest.approx(30)
    assert np.isnan([single.low, single.p]).all()
    assert not single.significant


def test_no_errors_still_leave_doubt():
    (perfect,) = estimate([Rate(np.zeros((4, 1)), np.full(4, 25))], 200, 0)
    assert (perfect.value, perfect.p) == (0, 1)
    assert perfect.high == pytest.approx(3.18, abs=0.01)  # close to the rule of three

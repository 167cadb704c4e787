import gzip
from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farfield.errors import InputError
from farfield.lang.arpa import read_arpa, write_arpa
from farfield.lang.estimate import interpolate, kneser_ney, prune, tune_weights
from farfield.lang.ngram import MARKERS, START, STOP, Level, NgramModel, join_sentences, predictions

SIZE = 8
texts = st.lists(st.lists(st.integers(2, SIZE - 1), max_size=6), min_size=1, max_size=15).map(join_sentences)


def distributions(model):
    """The probability of every word after every history: [histories, words]."""
    return model.score(np.array(list(product(range(model.size), repeat=model.order)))).reshape(-1, model.size)


def zipf_sentences(seed, count, size):
    random = np.random.default_rng(seed)
    return [(3 + random.zipf(1.5, random.integers(1, 9)) % (size - 3)).tolist() for _ in range(count)]


def plain_kneser_ney(sentences, size, order):
    padded = [(START, *sentence, STOP) for sentence in sentences]
    raw = Counter(s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1))
    before = Counter(gram[1:] for gram in raw)
    counts = {g: raw[g] if len(g) == order or g[0] == START else before[g] for g in raw if g != (START,)}
    after, discounts = defaultdict(dict), {}
    for gram, count in counts.items():
        after[gram[:-1]][gram[-1]] = count
    for length in range(order):
        n = Counter(count for gram, count in counts.items() if len(gram) == length + 1)
        y = n[1] / (n[1] + 2 * n[2])
        discounts[length] = [0, 1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]

    def probability(history, word):
        lower = probability(history[1:], word) if history else 1 / (size - 1)
        if not (seen := after[history]):
            return lower
        d, count = discounts[len(history)], seen.get(word, 0)
        return (count - d[min(count, 3)] + lower * sum(d[min(c, 3)] for c in seen.values())) / sum(seen.values())

    return probability


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_kneser_ney_equals_the_formula(order):
    sentences = zipf_sentences(0, 1500, 1000)
    plain = plain_kneser_ney(sentences, 1000, order)
    held_out = predictions(join_sentences(zipf_sentences(1, 60, 1000)), order)
    expected = [plain(tuple(word for word in gram[:-1] if word >= 0), gram[-1]) for gram in held_out.tolist()]
    np.testing.assert_allclose(kneser_ney(join_sentences(sentences), 1000, order).score(held_out), expected)


@given(texts, texts, st.integers(1, 4), st.sampled_from([1e-4, 1e-2, 0.9]))
def test_every_distribution_sums_to_one(first, second, order, threshold):
    models = [kneser_ney(text, SIZE, order) for text in (first, second)]
    mixed = interpolate(models, np.array([0.3, 0.7]))
    for model in (models[0], mixed, prune(mixed, threshold)):
        np.testing.assert_allclose(distributions(model).sum(axis=1), 1, atol=1e-8)
    listed = np.concatenate([model.grams(order - 1) for model in models])
    np.testing.assert_allclose(mixed.score(listed), 0.3 * models[0].score(listed) + 0.7 * models[1].score(listed))


def test_tuning_recovers_known_weights():
    random = np.random.default_rng(0)
    sources, weights = random.dirichlet(np.full(50, 0.3), 3), np.array([0.6, 0.3, 0.1])
    words = random.choice(50, 50_000, p=weights @ sources)
    np.testing.assert_allclose(tune_weights(sources[:, words]), weights, atol=0.01)


def test_pruning_drops_the_ngrams_that_change_the_model_least():
    model = kneser_ney(join_sentences(zipf_sentences(0, 60, SIZE)), SIZE, 3)
    full, top = distributions(model), model.levels[2]
    rises = []
    for i, (u, v, _) in enumerate(model.grams(2)):
        lower = [Level(**vars(level)) for level in model.levels[:2]]
        without = NgramModel([*lower, Level(*(np.delete(values, i) for values in vars(top).values()))])
        without.normalise()
        p, q = full[SIZE * u + v, 1:], distributions(without)[SIZE * u + v, 1:]
        history = model.score(np.array([[STOP if u == START else u]])) * model.score(np.array([[u, v]]))
        rises.append(np.expm1(history[0] * p @ np.log(p / q)))
    kept = np.array(rises) >= 3e-4
    assert 0.2 < kept.mean() < 0.8
    assert np.array_equal(prune(model, 3e-4).grams(2), model.grams(2)[kept])


@given(text=texts, order=st.integers(1, 4))
def test_arpa_round_trip(text, order, tmp_path_factory):
    path, words = tmp_path_factory.mktemp("arpa") / "lm.gz", [*MARKERS, "a", "é", "1", "\\b", "e"]
    model = kneser_ney(text, SIZE, order)
    write_arpa(path, words, model)
    read_words, read_model = read_arpa(path)
    assert read_words == words
    np.testing.assert_allclose(distributions(read_model), distributions(model), rtol=1e-5)


def test_words_that_differ_in_case_are_merged(tmp_path):
    model = kneser_ney(join_sentences([[3, 5], [4, 5], [5, 3], [5, 4], [5, 4]]), 6, 2)
    write_arpa(tmp_path / "lm.gz", [*MARKERS, "us", "US", "for"], model)
    words, merged = read_arpa(tmp_path / "lm.gz")
    assert words == [*MARKERS, "us", "for"]
    assert merged.score(np.array([[4, 3]])) == pytest.approx(model.score(np.array([[5, 3], [5, 4]])).sum(), rel=1e-5)
    np.testing.assert_allclose(distributions(merged).sum(axis=1), 1, atol=1e-5)


ARPA = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99\t<s>\t-0.2
-0.5\tyes\t-0.3
-0.6\tno
-0.4\t</s>

\\2-grams:
-0.1\tyes no
-0.25\t<s> yes

\\end\\
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lm.arpa", ARPA.encode()),
        ("lm.arpa", ("\ufeff" + ARPA.upper().replace("\n", " \r\n").replace("\t", "  ")).encode()),
        ("LM.GZ", gzip.compress(f"Made by some toolkit\n{ARPA}".encode(), mtime=0)),
    ],
)
def test_arpa_as_saved(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    words, model = read_arpa(tmp_path / name)
    assert words == [*MARKERS, "yes", "no"]
    np.testing.assert_allclose(
        np.log10(model.score(predictions(join_sentences([[3, 3, 4]]), 2))), [-0.25, -0.8, -0.1, -0.4]
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\\data\\", "", "not an ARPA"),
        ("\\end\\", "", "cut short"),
        ("2=2", "2=3", ":15: the header promises 3"),
        ("ngram 2=2", "", ":11: expected .end"),
        ("2=2", "two", ":3: expected a line"),
        ("yes no", "yes maybe", ":12: 'maybe' is not among"),
        ("yes no", "yes", ":12: expected a log"),
        ("yes no", "<s> yes", ":13: .* twice"),
        ("-0.6", "0.6", ":8: expected a log"),
        ("-0.6", "-0,6", ":8: expected a log"),
        ("-0.3", "nan", ":7: expected a log"),
        ("</s>", "stop", "</s> is not among"),
    ],
)
def test_faulty_arpa(old, new, cause, tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA.replace(old, new))
    with pytest.raises(InputError, match=f"lm.arpa.*{cause}"):
        read_arpa(tmp_path / "lm.arpa")


def test_unreadable_arpa(tmp_path):
    packed = gzip.compress(ARPA.encode())
    (tmp_path / "cut.gz").write_bytes(packed[:-30])
    (tmp_path / "packed.arpa").write_bytes(packed)
    for name, cause in (("cut.gz", "ended before"), ("packed.arpa", "gzipped"), ("none", "No such file")):
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_arpa(tmp_path / name)

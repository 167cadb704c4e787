"""Greedy and HLG decoding against known words, and against scoring every sentence the slow way."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax
from toy_ctc import SHIFT, WORDS, ToyCtc, lang_of, plain_score, say, segments_of, store, toy_units

from farfield.decode.ctc import search_hlg, timed_words
from farfield.decode.ctc_graph import load_ctc_graph
from farfield.decode.ctc_greedy import greedy_words
from farfield.decode.hypotheses import Word, read_hypotheses, read_summary
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import count_word_errors
from farfield.errors import InputError
from farfield.lang.arpa import read_arpa
from farfield.lang.folder import ARPA, Lang
from farfield.lang.ngram import START, STOP
from farfield.neural.emissions import Emissions

WIDE = DecodeSettings(beam=1000, max_active=100_000)


@pytest.fixture(scope="module", params=["letters", "pieces"])
def toy(request, tmp_path_factory):
    return ToyCtc(tmp_path_factory.mktemp("ctc"), request.param)


def lm_cost(model, ids):
    """As a graph has it: a path may back off even where the longer n-gram is listed."""

    def listed(gram):
        index = model.find(np.array([gram]))[0]
        level = model.levels[len(gram) - 1]
        return (level.probability[index], level.backoff[index]) if index >= 0 else (0.0, 1.0)

    paths = {(START,): 1.0}
    for word in (*ids, STOP):
        before, paths = paths, {}
        for history, probability in before.items():
            for begin in range(len(history) + 1):
                gram = (*history[begin:], word)
                kept = gram[1 - model.order :]
                paths[kept] = max(paths.get(kept, 0), probability * listed(gram)[0])
                probability *= listed(gram[:-1])[1] if gram[:-1] else 1
    return -np.log(max(paths.values()))


def labellings(units, words):
    """With a separator, one or two may stand between words, and up to two at either end."""
    if units.separator is None:
        yield units.encode(words)
        return
    for counts in itertools.product(range(3), *[(1, 2)] * (len(words) - 1), *[range(3)] * bool(words)):
        gaps = [[units.separator] * count for count in counts]
        yield gaps[0] + [one for i, word in enumerate(words) for one in (*units.spell(word)[1:], *gaps[i + 1])]


def test_the_search_finds_the_best_of_all_sentences(toy):
    rng, lang, units = np.random.default_rng(1), Lang.load(toy.lang), toy.units
    names, model = read_arpa(toy.lang / ARPA)
    graph, _ = load_ctc_graph(toy.graph, units, lang)
    frames = 3 if units.separator is None else 5  # room for three words
    sentences = [words for count in range(4) for words in itertools.product(WORDS, repeat=count)]
    sentences = [words for words in sentences if len(units.encode(words)) <= frames]
    costs = {words: lm_cost(model, map(names.index, words)) for words in sentences}
    lengths = set()
    for _ in range(40):
        log_probs = log_softmax(4 * rng.normal(size=(frames, len(units))), axis=1).astype(np.float32)
        weights = Weights(rng.uniform(0.3, 1.5), rng.uniform(-3, 1))
        totals = {}
        for words in sentences:
            fitting = (labels for labels in labellings(units, words) if len(labels) <= frames)
            score = max(plain_score(labels, log_probs, units) for labels in fitting)
            totals[words] = costs[words] - score / weights.lm_weight + weights.insertion_penalty * len(words)
        ((found,),) = search_hlg(graph, [log_probs], units, [weights], WIDE)
        assert totals[tuple(lang.words[word] for word in found)] == pytest.approx(min(totals.values()), abs=0.01)
        lengths.add(len(found))
    assert lengths >= {1, 2}


def test_a_repeated_word_needs_a_blank_between(tmp_path):
    toy = ToyCtc(tmp_path, "pieces")
    lang, (a,), blank = Lang.load(toy.lang), toy.units.spell("a"), toy.units.blank
    graph, _ = load_ctc_graph(toy.graph, toy.units, lang)
    outputs = [np.float32(100) * (np.eye(len(toy.units), dtype="f4")[one] - 1) for one in ([a, a, a], [a, blank, a])]
    (found,) = search_hlg(graph, outputs, toy.units, [Weights(1, -20)], WIDE)
    assert found == [[lang.words.index("a")], [lang.words.index("a")] * 2]


@pytest.mark.parametrize("kind", ["letters", "pieces"])
def test_words_are_read_and_aligned_at_their_true_times(kind):
    rng, units = np.random.default_rng(2), toy_units(kind)
    for _ in range(30):
        words = rng.choice(WORDS[:6], rng.integers(0, 6)).tolist()
        log_probs, spans = say(rng, units, words, 0.3)
        true = [Word(word, 7 + SHIFT * a, 7 + SHIFT * (b + 1)) for word, (a, b) in zip(words, spans, strict=True)]
        assert greedy_words(log_probs, units, SHIFT, 7, 10**6) == true
        assert timed_words(words, log_probs, units, SHIFT, 7, 10**6) == true
        assert all(7 <= word.start < word.end <= 900 for word in greedy_words(log_probs, units, SHIFT, 7, 900))
    assert timed_words(["tak", "tak"], log_probs[:1].repeat(2, 0), units, 10, 0, 20) == [
        Word("tak", 0, 10),
        Word("tak", 10, 20),
    ]


def errors_of(toy, decode_dir):
    heard, segments = read_hypotheses(decode_dir), Emissions(toy.test).segments
    assert [name for name, words in heard.items() if words is None] == [segments[-1].id]
    return count_word_errors(
        (one.words for one in segments), ([w.text for w in heard[one.id] or ()] for one in segments)
    )


def test_the_language_model_halves_the_errors(toy):
    greedy, hlg = toy.decode("greedy", dev=None, lang=None, graph=None), toy.decode("hlg")
    assert 2 * errors_of(toy, hlg) < errors_of(toy, greedy)
    assert read_summary(hlg)["unspelt_words"] == 0


def test_words_that_cannot_be_spelt_are_counted(toy):
    lang = lang_of(toy.folder / "some", [*toy.train, "zoo a"])
    assert read_summary(toy.decode("hlg", lang=lang, graph=toy.graph_of(lang)))["unspelt_words"] == 1
    with pytest.raises(InputError, match="another vocabulary"):
        toy.decode("hlg", lang=lang)
    with pytest.raises(InputError, match="cannot spell 2 of its 3 words"):
        toy.graph_of(lang_of(toy.folder / "most", ["zoo a moo"]))
    with pytest.raises(InputError, match="give dev"):
        toy.decode("hlg", dev=None)


def test_unusable_output_counts_as_failed_and_a_cut_file_is_refused(tmp_path):
    units, segments = toy_units("letters"), segments_of("s", ["a"] * 4)
    good = np.where(np.eye(6)[:3], 0, -np.inf)
    emissions = Emissions(store(tmp_path / "part", units, segments, [good * np.nan, good[:0], good]))
    assert emissions.usable == [segments[2]] and emissions.units == units
    assert (emissions.read(segments[2]) == np.maximum(good, -1000)).all()
    (tmp_path / "part" / "emissions.f16").write_bytes(b"1234")
    with pytest.raises(InputError, match="cut short"):
        emissions.read(segments[2])


def test_the_scripts_give_the_same_without_torch(tmp_path):
    toy, steps = ToyCtc(tmp_path, "pieces"), Path(__file__).parents[2] / "steps"
    options = ["--decoder", "hlg", "--lang", toy.lang, "--graph", tmp_path / "hlg", "--dev", toy.dev]
    for script, *arguments in (
        ("make_ctc_graph.py", toy.lang, toy.test, tmp_path / "hlg"),
        ("decode_ctc.py", *options, toy.test, tmp_path / "out"),
    ):
        command = [sys.executable, "-X", "importtime", steps / script, *arguments]
        assert " torch\n" not in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert read_hypotheses(tmp_path / "out") == read_hypotheses(toy.decode("hlg"))

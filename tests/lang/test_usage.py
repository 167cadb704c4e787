"""Pronunciation and pause probabilities, from counts to the costs of paths through the graph."""

import math

import numpy as np
import pytest

from farfield.corpus.manifests import Segment, write_segments
from farfield.gmm.align import as_spoken
from farfield.gmm.tree import STATES
from farfield.lang.arpa import read_arpa
from farfield.lang.compose import compose_as_used
from farfield.lang.folder import ARPA, Lang
from farfield.lang.phone_graph import EPSILON, SILENCE, mark_positions
from farfield.lang.prepare import make_lang
from farfield.lang.settings import LangSettings
from farfield.lang.usage import EDGE, AlignedWord, Usage, count_usage

LEXICON = "the d a\nthe d i\no o\noh o\ntea t i\nodd o d\n"
FLAT = "\\data\\\nngram 1=7\n\n\\1-grams:\n-99 <s>\n{}\n\\end\\\n".format(
    "".join(f"-0.8 {word}\n" for word in ("</s>", "the", "o", "oh", "tea", "odd"))
)


@pytest.fixture(scope="module")
def lang(tmp_path_factory):
    folder = tmp_path_factory.mktemp("usage")
    (folder / "words.txt").write_text(LEXICON)
    (folder / "flat.arpa").write_text(FLAT)
    write_segments(text := folder / "text.jsonl.gz", [Segment("u", "m", "a", 0, 1, "the o oh tea odd")])
    make_lang(text, text, LangSettings(lexicon=folder / "words.txt", arpa=folder / "flat.arpa"), folder)
    return Lang.load(folder)


def draw(rng, lang, count):
    """`the` is `d a` four times in five, `o` is commoner than `oh`, and a pause follows `tea` most."""
    for _ in range(count):
        spoken = [AlignedWord("", EDGE, bool(rng.random() < 0.9))]
        for word in rng.choice(["the", "o", "oh", "tea", "odd"], 6, p=[0.3, 0.25, 0.05, 0.2, 0.2]).tolist():
            phones = lang.pronunciations[word][int(word == "the" and rng.random() < 0.2)]
            spoken.append(AlignedWord(word, phones, bool(rng.random() < (0.7 if word == "tea" else 0.1))))
        yield spoken


def labels_of(spoken):
    pause = mark_positions([SILENCE])
    return [
        label for _, phones, paused in spoken for label in (mark_positions(phones) if phones else []) + pause * paused
    ]


def paths(graph, labels, state, words=(), cost=0.0):
    if not labels and graph.final[state] < np.inf:
        yield cost + graph.final[state], words
    for arc in range(graph.first[state], graph.first[state + 1]):
        if graph.label[arc] == EPSILON or labels[:1] == [graph.label[arc]]:
            said = (*words, graph.word[arc]) if graph.word[arc] else words
            rest = labels if graph.label[arc] == EPSILON else labels[1:]
            yield from paths(graph, rest, graph.target[arc], said, cost + graph.cost[arc])


def test_known_probabilities_are_recovered_and_stored(lang, tmp_path):
    usage = count_usage(draw(np.random.default_rng(0), lang, 3000))
    assert usage.choice_costs("the", lang.pronunciations["the"]) == pytest.approx([0, math.log(4)], abs=0.1)
    pauses = [usage.pause_after[phones] for phones in (EDGE, *lang.pronunciations["tea"], *lang.pronunciations["odd"])]
    assert pauses == pytest.approx([0.9, 0.7, 0.1], abs=0.03)
    assert np.abs(list(usage.before.values())).max() < 0.15, "no word draws a pause before it"
    usage.save(tmp_path)
    assert Usage.load(tmp_path) == usage


def test_a_path_costs_its_words_pronunciations_and_pauses(lang):
    rng = np.random.default_rng(1)
    usage = count_usage(draw(rng, lang, 30))
    graph = compose_as_used(*read_arpa(lang.folder / ARPA, str), lang, usage)
    for spoken in draw(rng, lang, 20):
        expected = 7 * 0.8 * math.log(10)
        for (_, phones, paused), (word, following, _) in zip(spoken, [*spoken[1:], spoken[0]], strict=True):
            expected += usage.leaving(phones)[paused] + usage.entering(following)[paused]
            variants = lang.pronunciations.get(word, [EDGE])
            expected += usage.choice_costs(word, variants)[variants.index(following)]
        said = [one.word for one in spoken[1:]]
        found = {
            tuple(lang.words[n] for n in words): cost for cost, words in paths(graph, labels_of(spoken), graph.start)
        }
        assert found[tuple(said)] == pytest.approx(expected, abs=0.02)
        assert min(found, key=found.get) == tuple("o" if word == "oh" else word for word in said)


def test_tightly_cut_training_segments_leave_a_pause_possible(lang):
    usage = count_usage([[AlignedWord("", EDGE, False), AlignedWord("o", lang.pronunciations["o"][0], False)]] * 10_000)
    assert max(*usage.leaving(EDGE), *usage.entering(EDGE)) < 4


def test_an_alignment_gives_back_what_was_spoken(lang):
    rng = np.random.default_rng(2)
    for spoken in draw(rng, lang, 20):
        states = (STATES * np.array(labels_of(spoken))[:, None] + np.arange(STATES)).ravel()
        assert as_spoken([one.word for one in spoken[1:]], states.repeat(rng.integers(1, 4, len(states)))) == spoken

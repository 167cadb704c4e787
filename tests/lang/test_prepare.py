import gzip
import heapq
import json
import math
import random
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from farfield.corpus.manifests import Segment, write_segments
from farfield.errors import InputError
from farfield.lang.compose import compose_graph
from farfield.lang.folder import Lang, oov_rate
from farfield.lang.phone_graph import EPSILON, SILENCE, mark_positions
from farfield.lang.prepare import make_lang
from farfield.lang.settings import LangSettings
from farfield.settings import RECIPE_DIR, parse_settings

# Homophones, variants, one-phone words and words that begin others.
WORDS = ["the", "a", "to", "two", "too", "red", "read", "remote", "remotes", "i", "eye", "control", "uh"]


def sentences(seed, count, words=WORDS):
    draw = random.Random(seed)
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(draw.choices(words, weights, k=draw.randint(1, 6))) for _ in range(count)]


def segments(texts):
    return [Segment(str(i), "m", "s", 0, 1, text) for i, text in enumerate(texts)]


def make(folder, train, dev=("the remote",), **settings):
    (folder / "lang").mkdir(parents=True)
    for name, texts in (("train", train), ("dev", dev)):
        write_segments(folder / f"{name}.jsonl.gz", segments(texts))
    make_lang(folder / "train.jsonl.gz", folder / "dev.jsonl.gz", LangSettings(**settings), folder / "lang")
    return Lang.load(folder / "lang"), json.loads((folder / "lang/summary.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def arpa_cost(lang, words, order, cheapest):
    """A sentence's cost by the ARPA file. With `cheapest`, a history may back off at will, as it may in a graph."""
    lines = [
        line.split("\t") for line in gzip.decompress((lang.folder / "lm.arpa.gz").read_bytes()).decode().split("\n")
    ]
    table = {tuple(f[1].split()): (float(f[0]), float(f[2]) if f[2:] else 0.0) for f in lines if f[1:]}
    scores = {("<s>",)[: order - 1]: 0.0}
    for word in [*words, "</s>"]:
        before, scores = scores, {}
        for history, score in before.items():
            for start in range(len(history) + 1):
                gram = (*history[start:], word)
                if gram in table:
                    state = gram[max(0, len(gram) + 1 - order) :]
                    scores[state] = max(scores.get(state, -math.inf), score + table[gram][0])
                    if not cheapest:
                        break
                score += table.get(gram[:-1], (0, 0))[1]
    return -math.log(10) * max(scores.values())


def graph_cost(graph, labels, words):
    """The cheapest path that reads `labels` and writes `words`."""
    queue, best, total = [(0, 0, 0.0, graph.start)], {}, math.inf
    while queue:
        read, written, cost, state = heapq.heappop(queue)
        if best.get((read, written, state), math.inf) <= cost:
            continue
        best[read, written, state] = cost
        if (read, written) == (len(labels), len(words)):
            total = min(total, cost + graph.final[state])
        for arc in range(graph.first[state], graph.first[state + 1]):
            reads, writes = graph.label[arc] != EPSILON, graph.word[arc] != 0
            if (not reads or [graph.label[arc]] == labels[read : read + 1]) and (
                not writes or [graph.word[arc]] == words[written : written + 1]
            ):
                heapq.heappush(queue, (read + reads, written + writes, cost + graph.cost[arc], graph.target[arc]))
    return total


@pytest.mark.parametrize(("order", "pruning"), [(1, 0), (2, 0), (3, 0), (3, 1e-3), (4, 3e-4)])
def test_paths_cost_what_the_model_and_the_silences_do(order, pruning, tmp_path):
    lang, _ = make(tmp_path, sentences(0, 150, [*WORDS, "[noise]"]), order=order, pruning=pruning)
    graph, draw = compose_graph(lang), random.Random(0)
    for words in map(str.split, ["", *sentences(1, 25)]):
        labels = mark_positions([SILENCE]) * draw.randint(0, 1)
        for word in words:
            labels += mark_positions(draw.choice(lang.pronunciations[word]))
            labels += mark_positions([SILENCE]) * draw.randint(0, 1)
        expected = arpa_cost(lang, words, order, cheapest=True) + (len(words) + 1) * math.log(2)
        assert graph_cost(graph, labels, [lang.words.index(word) for word in words]) == pytest.approx(
            expected, abs=0.01
        )


def test_graph_is_deterministic_pushed_and_free_of_epsilon_cycles(tmp_path):
    lang, _ = make(tmp_path, sentences(0, 150))
    graph = compose_graph(lang)
    assert [array.dtype for array in graph[:-1]] == ["i4", "i4", "i4", "f4", "i4", "f4"]
    source, epsilon = np.repeat(np.arange(len(graph.final)), np.diff(graph.first)), graph.label == EPSILON
    assert len(set(zip(source[~epsilon], graph.label[~epsilon], strict=True))) == (~epsilon).sum()
    assert np.ptp(np.log(np.bincount(source, np.exp(-graph.cost)) + np.exp(-graph.final))) < 0.01
    links = coo_array((np.ones(epsilon.sum()), (source[epsilon], graph.target[epsilon])), (len(graph.final),) * 2)
    assert connected_components(links, connection="strong")[0] == len(graph.final)
    assert not links.diagonal().any()


def test_vocabulary_and_summary(tmp_path):
    train, dev = ["the the remote [noise]", "the remote control", "<unk> <s> the"], ["the remote", "remote the the"]
    lang, summary = make(tmp_path, train, dev, vocabulary_size=2)
    assert lang.phones[:2] == ["SIL", "SPN"]
    assert lang.words == ["<eps>", "control", "remote", "the"]
    assert lang.vocabulary == {"remote", "the"} == {lang.words[word] for word in compose_graph(lang).word if word}
    cost = sum(arpa_cost(lang, text.split(), 3, cheapest=False) for text in dev)
    assert summary["dev_perplexity"] == pytest.approx(math.exp(cost / 7), abs=1e-3)


def test_dev_words_stay_out_of_the_model(tmp_path):
    lang, summary = make(tmp_path, ["the remote"], ["the zebra the remote"])
    assert "zebra" not in lang.words
    assert summary["dev_oov_rate"] == oov_rate(lang, segments(["zebra remote", "the the"])) == 0.25


def test_extra_texts_are_weighed_by_their_likeness_to_dev(tmp_path):
    like, unlike = tmp_path / "like.txt", tmp_path / "unlike.txt.gz"
    reverse = [*WORDS[::-1], "banana"]
    like.write_text("\n".join(f'"{text.capitalize()}."' for text in sentences(1, 300, reverse)), newline="\r\n")
    unlike.write_bytes(gzip.compress(b"<s> STOCKS FELL </s>\n" * 50))
    train, dev = sentences(0, 100), sentences(2, 50, reverse)
    lang, summary = make(tmp_path / "mixed", train, dev, extra_texts=(like, unlike))
    assert lang.vocabulary == {*reverse, "stocks", "fell"}
    assert summary["weights"][1] > 0.8 > 0.02 > summary["weights"][2]
    assert summary["dev_perplexity"] < 0.8 * make(tmp_path / "alone", train, dev)[1]["dev_perplexity"]
    assert summary["lm"] == "3gram+like+unlike"


def test_users_arpa_in_upper_case(tmp_path):
    first, expected = make(tmp_path / "a", sentences(0, 100), sentences(1, 20))
    arpa = tmp_path / "mine.arpa"
    arpa.write_bytes(gzip.decompress((first.folder / "lm.arpa.gz").read_bytes()).upper())
    lang, summary = make(tmp_path / "b", ["the banana"], sentences(1, 20), arpa=arpa)
    assert lang.vocabulary == first.vocabulary == set(lang.pronunciations) - {"banana"}
    assert (summary["lm"], summary["ngrams"]) == ("mine", expected["ngrams"])
    assert summary["dev_perplexity"] == pytest.approx(expected["dev_perplexity"], abs=0.002)


def test_users_lexicon_with_its_own_phones_and_upper_case_transcripts(tmp_path):
    lexicon, extra = tmp_path / "lexicon.txt", tmp_path / "extra.txt"
    lexicon.write_text("!SIL sil\n<UNK> spn\nété e t e\nthé t e\neau o\nnon n õ\n", encoding="utf-8")
    extra.write_text("Non, thé!\n", encoding="utf-8")
    lang, _ = make(tmp_path, ["ÉTÉ THÉ !SIL", "THÉ CAFÉ"], ["THÉ"], lexicon=lexicon, extra_texts=(extra,))
    assert lang.phones == ["SIL", "SPN", "e", "n", "t", "õ"]
    assert lang.pronunciations == {"NON": [(3, 5)], "THÉ": [(4, 2)], "ÉTÉ": [(2, 4, 2)]}


def test_letters_are_the_units_of_a_language_without_a_lexicon(tmp_path):
    (extra := tmp_path / "extra.txt").write_text("thé whisky\n", encoding="utf-8")
    train = ["le thé de l'été [bruit]", "la réunion commence demain après 한"]
    lang, _ = make(tmp_path, train, ["le thé"], extra_texts=(extra,))
    spelled = {word: [lang.phones[i] for i in variants[0]] for word, variants in lang.pronunciations.items()}
    assert spelled["l'été"] == ["l", "é", "t", "é"]
    assert spelled["한"] == ["\u1112", "\u1161", "\u11ab"]
    assert not {"[bruit]", "whisky"} & spelled.keys(), "a tag is noise, and no transcript has a w"


def test_faulty_input(tmp_path):
    (tmp_path / "blank.txt").write_text("\n...\n")
    extra = {"extra_texts": (tmp_path / "blank.txt",)}
    cases = [
        ([""], ["yes"], {}, "train.jsonl.gz: no segment"),
        ([" ".join(map(chr, range(0x4E00, 0x4F00)))], ["yes"], {}, "258 different phones or letters"),
        (["да нет yes"], ["yes"], {"units": "english"}, "67% of its words, such as 'да'"),
        (["yes"], [], extra, "cannot be tuned"),
        (["yes"], ["yes"], extra, "blank.txt: has no words"),
    ]
    for i, (train, dev, settings, cause) in enumerate(cases):
        with pytest.raises(InputError, match=cause):
            make(tmp_path / str(i), train, dev, **settings)
    with pytest.raises(InputError, match="'order' is for estimating"):
        parse_settings(LangSettings, {"arpa": "lm.arpa", "order": 2}, "conf")


def test_script_repeats_the_library_byte_for_byte(tmp_path):
    lang, _ = make(tmp_path, sentences(0, 100), order=2)
    (tmp_path / "conf.yaml").write_text("order: 2\n")
    arguments = ["--conf", "conf.yaml", "train.jsonl.gz", "dev.jsonl.gz", "again"]
    subprocess.run([sys.executable, RECIPE_DIR / "steps/make_lang.py", *arguments], cwd=tmp_path, check=True)
    assert contents(tmp_path / "again") == contents(lang.folder)


def test_kaldi_reads_the_arpa_file_and_finds_the_same_costs(peer_program, tmp_path):
    lang, _ = make(tmp_path, sentences(0, 150), pruning=1e-3)

    def run(name, *arguments, given=None):
        return subprocess.run(
            [peer_program(name), *arguments], input=given, cwd=tmp_path, capture_output=True, check=True
        ).stdout

    arpa = gzip.decompress((lang.folder / "lm.arpa.gz").read_bytes())
    run("arpa2fst", "--write-symbol-table=words.txt", "-", "G.fst", given=arpa)
    for words in map(str.split, sentences(1, 3)):
        chain = (
            "".join(f"{i} {i + 1} {word}\n" for i, word in enumerate(["<s>", *words, "</s>"])) + f"{len(words) + 2}\n"
        )
        path = run("fstcompile", "--acceptor", "--isymbols=words.txt", given=chain.encode())
        distances = run("fstshortestdistance", "--reverse", given=run("fstcompose", "-", "G.fst", given=path))
        assert float(distances.split()[1]) == pytest.approx(arpa_cost(lang, words, 3, cheapest=True), abs=1e-3)

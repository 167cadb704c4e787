"""Decoding CTC output through k2's lattices: n-best lists, rescoring and oracle error rates."""

import gzip
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farfield.corpus.manifests import Segment
from farfield.decode.ctc_graph import graph_scores
from farfield.decode.k2_lattice import Lattice, Sentence, best_sentences, kaldi_text, oracle_errors
from farfield.decode.k2_search import LatticeSearch
from farfield.decode.k2_settings import K2Settings
from farfield.decode.search import Weights
from farfield.decode.tuning import count_word_errors
from farfield.files import write_record
from farfield.lang.arpa import read_arpa
from farfield.lang.ngram import UNKNOWN, join_sentences, predictions
from farfield.lang.text import Spelling
from farfield.neural.emissions import Emissions

NBEST_VERSION = 1
NBEST, LATTICES, WORDS = "nbest.json", "lattices.txt.gz", "words.txt"

Rescorer = Callable[[list[Sentence]], list[Sentence]]


def load_rescorer(arpa: Path, words: list[str]) -> Rescorer:
    """Gives sentences their LM costs under `arpa`. A word that it lacks is its <unk>, or else as its rarest word."""
    known, model = read_arpa(arpa, Spelling(words[1:]))
    unigrams = model.levels[0].probability
    if unigrams[UNKNOWN] < 1e-30:
        unigrams[UNKNOWN] = unigrams[unigrams > 1e-30].min()
    numbers = {word: number for number, word in enumerate(known)}
    ids = [numbers.get(word, UNKNOWN) for word in words]

    def rescore(sentences: list[Sentence]) -> list[Sentence]:
        text = join_sentences([ids[word] for word in sentence.words] for sentence in sentences)
        costs = -np.log(np.maximum(model.score(predictions(text, model.order)), 1e-99))
        totals = np.add.reduceat(costs, np.cumsum([0, *(len(sentence.words) + 1 for sentence in sentences[:-1])]))
        return [sentence._replace(lm=total) for sentence, total in zip(sentences, totals.tolist(), strict=True)]

    return rescore


@dataclass(frozen=True)
class K2Decoder:
    search: LatticeSearch
    words: list[str]
    settings: K2Settings
    rescore: Rescorer | None

    def _lattices(self, emissions: Emissions, weights: Weights) -> Iterator[tuple[Segment, Lattice]]:
        for batch in emissions.batches(self.settings.batch_frames):
            scores = [graph_scores(emissions.read(segment), emissions.units) for segment in batch]
            yield from zip(batch, self.search(scores, weights), strict=True)

    def _ranked(self, sentences: list[Sentence], weights: Weights) -> list[Sentence]:
        return sorted(self.rescore(sentences), key=lambda one: one.cost(weights)) if self.rescore else sentences

    def _text(self, sentence: Sentence) -> list[str]:
        return [self.words[word] for word in sentence.words]

    def best_words(self, emissions: Emissions, weights: Weights) -> list[list[str]]:
        """For each usable segment, after any rescoring."""
        count = self.settings.nbest if self.rescore else 1
        lists = (best_sentences(lattice, weights, count) for _, lattice in self._lattices(emissions, weights))
        return [self._text(self._ranked(sentences, weights)[0]) for sentences in lists]

    def decode(self, test: Emissions, weights: Weights, out_dir: Path) -> tuple[list[list[str]], dict[str, float]]:
        """The same, and error rates in per cent that show what the lattices hold. Stores the n-best lists."""
        numbers = {word: number for number, word in enumerate(self.words)}
        best, lists = [], {}
        errors: Counter[str] = Counter()
        with ExitStack() as stack:
            if self.settings.keep_lattices:
                archive = stack.enter_context(gzip.GzipFile(out_dir / LATTICES, "wb", 3, mtime=0))
                (out_dir / WORDS).write_text("".join(f"{word} {i}\n" for word, i in numbers.items()), encoding="utf-8")
            for segment, lattice in self._lattices(test, weights):
                if self.settings.keep_lattices:
                    archive.write(kaldi_text(segment.id, lattice).encode())
                first_pass = best_sentences(lattice, weights, self.settings.nbest)
                ranked = self._ranked(first_pass, weights)
                best.append(self._text(ranked[0]))
                lists[segment.id] = [
                    {"text": " ".join(self._text(one)), "lm": round(one.lm, 3), "acoustic": round(one.acoustic, 3)}
                    for one in ranked
                ]
                if said := segment.words:
                    counts = [count_word_errors([said], [self._text(one)]) for one in first_pass]
                    errors["first_pass_wer"] += counts[0]
                    errors["nbest_oracle_wer"] += min(counts)
                    errors["lattice_oracle_wer"] += oracle_errors(lattice, [numbers.get(word, -1) for word in said])
        write_record(out_dir / NBEST, NBEST_VERSION, {"segments": lists})
        total = sum(len(segment.words) for segment in test.segments)
        deleted = total - sum(len(segment.words) for segment in test.usable)
        return best, {name: round(100 * (count + deleted) / total, 2) for name, count in errors.items()}

"""CTC output with known words in it, and the slow, plain way to score a sentence against it."""

import numpy as np
from scipy.special import log_softmax
from toy_speech import new_dir

from farfield.corpus.manifests import Segment, write_segments
from farfield.decode.ctc import decode_ctc
from farfield.decode.ctc_graph import make_ctc_graph
from farfield.decode.k2_settings import K2Settings
from farfield.decode.settings import DecodeSettings
from farfield.lang.prepare import make_lang
from farfield.lang.settings import LangSettings
from farfield.lang.subwords import SPACE, Units, train_units
from farfield.neural.emissions import write_emissions

SHIFT = 320
# With doubled letters, words that begin others, and two that are spelt alike.
WORDS = ["a", "at", "att", "ta", "tak", "ka", "t.", "t"]


def toy_units(kind):
    if kind == "letters":
        return Units(("<pad>", "<unk>", SPACE, "a", "t", "k"), 0, (1,))
    return train_units(["a a a a at at t t ta ta ka k"], 9)


def segments_of(name, texts):
    return [Segment(f"{name}{i}", "m", "s", 10**5 * i, 10**5 * (i + 1), text) for i, text in enumerate(texts)]


def lang_of(folder, texts, **settings):
    new_dir(folder)
    manifest, lexicon = folder / "text.jsonl.gz", folder / "own_lexicon.txt"
    write_segments(manifest, segments_of("train", texts))
    lexicon.write_text("".join(f"{word} {' '.join(word)}\n" for word in sorted(set(" ".join(texts).split()))))
    make_lang(manifest, manifest, LangSettings(lexicon=lexicon, pruning=0, **settings), folder)
    return folder


def store(folder, units, segments, outputs):
    new_dir(folder)
    write_segments(folder / "part.jsonl.gz", segments)
    named = zip((segment.id for segment in segments), outputs, strict=False)
    write_emissions(named, folder / "part.jsonl.gz", units, SHIFT, folder)
    return folder


def say(rng, units, words, noise):
    """Log-probabilities, and the first and last frame of each word."""
    frames, spans = [units.blank], []
    for number, word in enumerate(words):
        own = []
        for unit in units.spell(word)[number == 0 and units.separator is not None :]:
            frames += [units.blank] * max(rng.integers(2), int(unit == frames[-1]))
            for _ in range(rng.integers(1, 3)):
                own += [len(frames)] * (units.pieces[unit] != SPACE)
                frames.append(unit)
        spans.append((own[0], own[-1]))
    logits = 6 * np.eye(len(units))[frames] + noise * rng.normal(size=(len(frames), len(units)))
    return log_softmax(logits, axis=1).astype(np.float32), spans


def plain_score(labels, log_probs, units):
    """The log-probability of the best alignment. Ignored units are blanks."""
    chain = [None] + [one for label in labels for one in (label, None)]
    best = {0: 0.0}
    for frame in log_probs.tolist():
        before, best = best, {}
        for place, score in before.items():
            skips = place % 2 and place + 2 < len(chain) and chain[place] != chain[place + 2]
            for to in range(place, min(place + 2 + skips, len(chain))):
                own = max(frame[i] for i in (units.blank, *units.ignored)) if chain[to] is None else frame[chain[to]]
                best[to] = max(best.get(to, -np.inf), score + own)
    return max(best.get(len(chain) - 1, -np.inf), best.get(len(chain) - 2, -np.inf))


class ToyCtc:
    """Sentences from a sparse Markov chain, so that a language model helps. The last test segment has no output."""

    def __init__(self, folder, kind, noise=2.2, test_sentences=41):
        self.folder, self.units, self.rng, self.decodes = folder, toy_units(kind), np.random.default_rng(0), 0
        self.following = self.rng.dirichlet(np.full(len(WORDS), 0.25), len(WORDS))
        self.train = [*self._texts(300), *WORDS]
        self.lang = lang_of(folder / "lang", self.train)
        self.dev, self.test = self._part("dev", noise, 41), self._part("test", noise, test_sentences)
        self.graph = self.graph_of(self.lang)

    def _texts(self, count):
        for _ in range(count):
            words = [self.rng.integers(len(WORDS))]
            for _ in range(self.rng.integers(6)):
                words.append(self.rng.choice(len(WORDS), p=self.following[words[-1]]))
            yield " ".join(WORDS[word] for word in words)

    def _part(self, name, noise, count):
        segments = segments_of(name, self._texts(count))
        outputs = [say(self.rng, self.units, segment.words, noise)[0] for segment in segments[:-1]]
        return store(self.folder / name, self.units, segments, outputs)

    def graph_of(self, lang):
        make_ctc_graph(lang, self.test, new_dir(lang / "hlg"))
        return lang / "hlg"

    def decode(self, decoder, settings=None, k2=None, rescoring=None, **folders):
        self.decodes += 1
        out_dir = new_dir(self.folder / f"decode{self.decodes}")
        folders = {"test": self.test, "dev": self.dev, "lang": self.lang, "graph": self.graph} | folders
        decode_ctc(*folders.values(), decoder, settings or DecodeSettings(), k2 or K2Settings(), rescoring, out_dir)
        return out_dir

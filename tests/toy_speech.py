"""Features drawn from a known HMM, so that what training and decoding should find is known."""

import numpy as np

from farfield.corpus.manifests import Segment, write_segments
from farfield.features.mel import FRAME_SHIFT
from farfield.features.store import gather_features, write_features
from farfield.gmm.mixtures import Mixtures
from farfield.jobs.gpus import has_nvidia_driver
from farfield.lang.folder import Lang
from farfield.lang.prepare import make_lang
from farfield.lang.settings import LangSettings

LEXICON = {
    "at": ["a t"],
    "tack": ["t a k"],
    "cat": ["k a t"],
    "kit": ["k i t"],
    "it": ["i t", "a t i"],
    "sick": ["s i k"],
    "a": ["a"],
    "task": ["t a s k"],
}
DIMENSION = 6


def random_mixtures(rng, pdfs, dimension, most=5):
    first = np.concatenate([[0], np.cumsum(rng.integers(1, most + 1, pdfs))])
    weights = np.concatenate([rng.dirichlet(np.full(size, 5)) for size in np.diff(first)])
    shape = (first[-1], dimension)
    return Mixtures(first, weights, rng.normal(size=shape), rng.uniform(0.5, 2, shape), rng.uniform(0.3, 0.8, pdfs))


def plain_gaussian_scores(mixtures, frames):
    """[frames, gaussians], weights included."""
    distance = ((frames[:, None].astype(float) - mixtures.means) ** 2 / mixtures.variances).sum(-1)
    return np.log(mixtures.weights) - 0.5 * (distance + np.log(2 * np.pi * mixtures.variances).sum(-1))


def plain_scores(mixtures, frames):
    """[frames, pdfs]."""
    return np.logaddexp.reduceat(plain_gaussian_scores(mixtures, frames), mixtures.first[:-1], axis=1)


def new_dir(path):
    path.mkdir(parents=True)
    return path


class ToyCorpus:
    """Each phone's three states have their own means, which lean toward the left neighbour's: context matters."""

    def __init__(self, folder, noise=1.0, speaker_spread=0.0, seed=0):
        self.folder, self.noise, self.rng = folder, noise, np.random.default_rng(seed)
        self.means = {phone: 1.5 * self.rng.normal(size=(3, DIMENSION)) for phone in ["SIL", *"atkis"]}
        self.voices = [np.eye(DIMENSION) + speaker_spread * self.rng.normal(size=(DIMENSION,) * 2) for _ in range(12)]
        self.word_frames = {}
        self.parts = {
            "train": self._part("train", 400, range(8)),
            "dev": self._part("dev", 24, range(8)),
            "test": self._part("test", 120, range(8, 12)),
        }
        lexicon = folder / "lexicon.txt"
        lexicon.write_text("".join(f"{word} {one}\n" for word, variants in LEXICON.items() for one in variants))
        self.lang_dir = new_dir(folder / "lang")
        make_lang(folder / "train.jsonl.gz", folder / "dev.jsonl.gz", LangSettings(lexicon=lexicon), self.lang_dir)
        self.lang = Lang.load(self.lang_dir)

    def _say(self, words):
        frames, spans, previous = [], [], "SIL"
        for word in ["", *words, ""]:
            begin = len(frames)
            for phone in self.rng.choice(LEXICON[word]).split() if word else ["SIL"]:
                means = self.means[phone] + (phone != "SIL") * np.outer([0.6, 0, 0], self.means[previous][2])
                frames += list(np.repeat(means, self.rng.integers(2, 6, 3), axis=0))
                previous = phone
            spans += [(begin, len(frames))] if word else []
        return np.array(frames) + self.noise * self.rng.normal(size=(len(frames), DIMENSION)), spans

    def _part(self, name, count, speakers):
        segments, items = [], []
        for index in range(count):
            words, speaker = self.rng.choice(list(LEXICON), self.rng.integers(2, 7)), speakers[index % len(speakers)]
            frames, self.word_frames[f"{name}{index}"] = self._say(words)
            start, movement = index * 10**5, ("sit_H-", "stand_H-")[index // len(speakers) % 2]
            end = start + FRAME_SHIFT * len(frames)
            segments.append(Segment(f"{name}{index}", "m", f"s{speaker}", start, end, " ".join(words), 0, movement))
            items.append((segments[-1].id, frames @ self.voices[speaker].T))
        write_segments(self.folder / f"{name}.jsonl.gz", segments)
        return self.store(name, name, items)

    def store(self, name, part, items):
        meeting, gathered = new_dir(self.folder / f"{name}.meeting"), new_dir(self.folder / name)
        write_features(items, {"kind": "toy"}, DIMENSION, meeting)
        gather_features(self.folder / f"{part}.jsonl.gz", {"m": meeting}, gathered)
        return gathered


TORCH_DEVICES = ["cpu", *["cuda"] * has_nvidia_driver()]  # on the CPU, torch stands in for a GPU

"""Two small corpora of LibriSpeech's read speech, dry and through measured responses, laid out as AN4 is.

The talkers of each part are heard in no other, and dev and test have other seats than training. The language model is
a unigram of all three parts' words, so that no word is out of its vocabulary and the acoustics decide.
"""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from kaldi_gmm import write_lines
from scipy.signal import fftconvolve

from farfield.audio import SAMPLE_RATE
from farfield.lang.lexicon import pronounce

MINUTES_A_TALKER = {"train": 3.8, "dev": 3.0, "test": 2.7}
DEV_TALKERS = 6


def _utterances(talker: Path, minutes: float) -> Iterator[tuple[str, list[str], np.ndarray]]:
    left = minutes * 60 * SAMPLE_RATE
    for transcript in sorted(talker.rglob("*.trans.txt")):
        for name, *words in map(str.split, transcript.read_text().splitlines()):
            if left > 0:
                samples = soundfile.read(next(transcript.parent.glob(f"{name}.*")))[0]
                left -= len(samples)
                yield name, [word.lower() for word in words], samples


def _in_room(samples: np.ndarray, response: Path) -> np.ndarray:
    heard = fftconvolve(samples, soundfile.read(response)[0][:, 0])[: len(samples) + SAMPLE_RATE // 4]
    return heard * np.abs(samples).max() / np.abs(heard).max()


def _write_language(sentences: list[list[str]], out: Path) -> None:
    counts = Counter(word for words in sentences for word in words)
    entries = sorted(pronounce(counts).items())
    write_lines(out / "lexicon.txt", (" ".join([word, *one]) for word, variants in entries for one in variants))
    counts["</s>"] = len(sentences)
    grams = [f"{math.log10(count / counts.total()):.4f}\t{word}" for word, count in sorted(counts.items())]
    write_lines(
        out / "lm.arpa", ["\\data\\", f"ngram 1={len(grams) + 1}", "\n\\1-grams:", "-99\t<s>", *grams, "\n\\end\\"]
    )


def make_corpus(data: Path, out: Path, reverberant: bool, share: float = 1.0) -> None:
    """`share` shortens each talker's speech. The two corpora hold different talkers out as dev."""
    rng = np.random.default_rng(int(reverberant))
    talkers = rng.permutation(sorted((data / "librispeech/train-clean-5").iterdir())).tolist()
    test = sorted((data / "librispeech/dev-clean").iterdir())
    parts, sentences = {"train": talkers[DEV_TALKERS:], "dev": talkers[:DEV_TALKERS], "test": test}, []
    (out / "audio").mkdir(parents=True, exist_ok=True)
    for part, own in parts.items():
        responses = rng.permutation(
            sorted((data / "room_responses").glob("*AnglA.*" if part == "train" else "*AnglB.*"))
        )
        said = {}
        for index, talker in enumerate(own):
            for name, words, samples in _utterances(talker, share * MINUTES_A_TALKER[part]):
                heard = _in_room(samples, responses[index % len(responses)]) if reverberant else samples
                soundfile.write(out / "audio" / f"{name}.flac", heard.clip(-1, 1), SAMPLE_RATE)
                said[name] = words
        (folder := out / "data" / part).mkdir(parents=True, exist_ok=True)
        write_lines(folder / "wav.scp", (f"{name} audio/{name}.flac" for name in sorted(said)))
        write_lines(folder / "utt2spk", (f"{name} {name.partition('-')[0]}" for name in sorted(said)))
        write_lines(folder / "text", (" ".join([name, *said[name]]) for name in sorted(said)))
        sentences += said.values()
    _write_language(sentences, out)

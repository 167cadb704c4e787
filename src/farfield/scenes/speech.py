"""Dry speech for scenes, in three parts whose test talkers are heard nowhere else."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE
from farfield.audio.reader import inspect_file
from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.lang.dictionary import cmu_dictionary
from farfield.scenes.settings import SpeechSettings
from farfield.simulate import recorded
from farfield.simulate.ipa import to_ipa
from farfield.simulate.records import AudioSpan, Part, Utterance, Voice
from farfield.simulate.sentences import SentenceGenerator
from farfield.simulate.voices import Synthesiser

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_RECORD = "speech.json"
_LEAST_SECONDS = 3
_RUMBLE = 65, 90  # Hz: nothing is kept below the first, and all above the second
_TIMIT_NAME = re.compile(r"s[aix]\d+\.wav", re.IGNORECASE)

Said = Iterator[tuple[str, np.ndarray]]  # talkers, and utterances of unit power


def _timit_files(folder: Path) -> list[Path]:
    """TRAIN/DR1/FCJF0/SA1.WAV and so on, in either letter case, here or one folder down."""
    found = (path for depth in (0, 1) for path in folder.glob("*/" * depth + "*/[Dd][Rr][1-8]/*/*"))
    return sorted(path for path in found if _TIMIT_NAME.fullmatch(path.name))


def speech_files(folder: Path) -> list[Path]:
    return _timit_files(folder) or recorded.speech_files(folder)


def _read_talkers(folder: Path) -> tuple[dict[str, list[Utterance]], set[str]]:
    if not (files := _timit_files(folder)):
        return recorded.read_speech(folder)
    talkers: dict[str, list[Utterance]] = {}
    for path in files:
        excerpt = AudioSpan(path=path, start=0, end=inspect_file(path).num_samples / SAMPLE_RATE)
        utterance = Utterance(tokens=[path.stem], phone_counts=(1,), seconds=excerpt.end, excerpt=excerpt)
        talkers.setdefault(path.parent.name, []).append(utterance)
    return talkers, {path.parent.name for path in files if path.parents[2].name.lower() == "test"}


def _recorded(folder: Path) -> dict[Part, Said]:
    talkers, held_out = _read_talkers(folder)
    if len(talkers) < 3:
        raise InputError(f"{folder}: has {len(talkers)} talker(s); training, dev and test need one each")
    names = [list(talkers)[index] for index in np.random.default_rng(0).permutation(len(talkers))]
    test = [name for name in names if name in held_out]
    if not 0 < len(test) <= len(names) - 2:
        test = names[: max(len(names) // 4, 1)]
    rest = [name for name in names if name not in test]
    dev = max(len(rest) // 4, 1)

    def in_turn(cast: list[str]) -> Said:
        for turn in zip_longest(*(talkers[name] for name in cast)):
            yield from (
                (name, recorded.read_utterance(one).samples) for name, one in zip(cast, turn, strict=True) if one
            )

    return {"train": in_turn(rest[dev:]), "dev": in_turn(rest[:dev]), "test": in_turn(test)}


def _synthetic(voices: tuple[str, ...]) -> dict[Part, Said]:
    """Each utterance has a pitch and a tempo of its own. Dev has the training voices."""
    sentences, dictionary, rng = SentenceGenerator(0), cmu_dictionary(), np.random.default_rng(0)

    def in_turn(names: tuple[str, ...]) -> Said:
        cast = {name: Synthesiser(name, seed=0) for name in names}
        while True:
            for name, synthesiser in cast.items():
                tokens = sentences.draw()
                ipa = tuple(to_ipa(token, dictionary[token][0]) if token in dictionary else token for token in tokens)
                voice = Voice(name=name, warp=rng.uniform(0.85, 1.15), tempo=rng.uniform(0.9, 1.15))
                yield Path(name).stem, synthesiser.say(Utterance(tokens=tokens, ipa=ipa, seconds=0), voice).samples

    apart = max(2 * len(voices) // 5, 1)
    training = in_turn(voices[:-apart])
    return {"train": training, "dev": training, "test": in_turn(voices[-apart:])}


def _without_rumble(samples: np.ndarray) -> np.ndarray:
    """The samples without hum, at unit power. Hum would count towards the speech's level, and make pauses active."""
    size = fft.next_fast_len(len(samples), real=True)
    gains = np.interp(fft.rfftfreq(size, 1 / SAMPLE_RATE), _RUMBLE, (0, 1)).astype(np.float32)
    samples = fft.irfft(fft.rfft(samples, size) * gains, size)[: len(samples)]
    return samples / samples.std()


def _take(said: Iterable[tuple[str, np.ndarray]], minutes: float) -> tuple[list[str], np.ndarray]:
    talkers, pieces, missing = set(), [], minutes * 60 * SAMPLE_RATE
    for talker, samples in said:
        talkers.add(talker)
        pieces.append(_without_rumble(samples).astype(np.float16))
        if (missing := missing - len(samples)) <= 0:
            break
    return sorted(talkers), np.concatenate(pieces)


def prepare_speech(folder: Path | None, settings: SpeechSettings, out_dir: Path) -> None:
    """Store dry speech from LibriSpeech, TIMIT or a Kaldi data folder, or else from the synthetic voices."""
    parts: dict[str, dict] = {}
    for part, said in (_recorded(folder) if folder else _synthetic(settings.voices)).items():
        talkers, samples = _take(said, getattr(settings, part))
        if (seconds := len(samples) / SAMPLE_RATE) < _LEAST_SECONDS:
            raise InputError(f"{folder}: the {part} talkers say {seconds:.1f} s; scenes need {_LEAST_SECONDS} s")
        np.save(out_dir / f"{part}.npy", samples)
        parts[part] = {"talkers": talkers, "minutes": round(seconds / 60, 1)}
        log.info("%s: %.1f minutes of %d talkers", part, seconds / 60, len(talkers))
    write_record(out_dir / _RECORD, FORMAT_VERSION, {"source": folder.name if folder else "synthetic voices", **parts})


def describe_speech(folder: Path) -> dict:
    """The source's name, and each part's talkers and minutes."""
    return read_record(folder / _RECORD, FORMAT_VERSION)


def load_speech(folder: Path, part: Part) -> np.ndarray:
    """Utterances of unit power, end to end: float16 [samples]."""
    describe_speech(folder)  # refuses another format
    return np.asarray(np.load(folder / f"{part}.npy", mmap_mode="r"))

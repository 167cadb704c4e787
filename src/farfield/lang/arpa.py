"""Language models in the ARPA text format."""

import gzip
import math
import re
from array import array
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from farfield.errors import InputError
from farfield.lang.ngram import ABSENT, MARKERS, START, STOP, Level, NgramModel
from farfield.lang.text import stream_fields

LOG_ZERO = -99.0


def write_arpa(path: Path, words: Sequence[str], model: NgramModel) -> None:
    header = "".join(f"ngram {n}={len(level.keys)}\n" for n, level in enumerate(model.levels, start=1))
    # Without a name or a time in the header, equal models give equal bytes.
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) as file:
        file.write(f"\\data\\\n{header}".encode())
        names = np.array(words, object)
        for n, level in enumerate(model.levels):
            file.write(f"\n\\{n + 1}-grams:\n".encode())
            grams, logs = model.grams(n), np.log10(np.maximum([level.probability, level.backoff], 10**LOG_ZERO))
            for start in range(0, len(grams), 100_000):
                block = slice(start, start + 100_000)
                lines = (
                    f"{probability:.6f}\t{' '.join(gram)}" + (f"\t{backoff:.6f}\n" if backoff else "\n")
                    for gram, probability, backoff in zip(
                        names[grams[block]].tolist(), *logs[:, block].tolist(), strict=True
                    )
                )
                file.write("".join(lines).encode())
        file.write(b"\n\\end\\\n")


def _parse(path: Path) -> tuple[list[str], list[tuple[array, array]]]:
    """The words, and for each order its entries: flat rows of (line, word ids...) and of (log p, log back-off)."""
    lines = stream_fields(path)
    if not any(fields[0].lower() == "\\data\\" for _, fields in lines):
        raise InputError(f"{path}: not an ARPA language model; it has no \\data\\ line")
    ids = {marker: i for i, marker in enumerate(MARKERS)}
    declared: dict[int, int] = {}
    sections: list[tuple[array, array]] = []
    for number, fields in lines:
        n = len(sections)
        if fields[0].startswith("\\"):
            if n and (found := len(sections[-1][1]) // 2) != declared[n]:
                raise InputError(f"{path}:{number}: the header promises {declared[n]} {n}-grams, but there are {found}")
            expected = f"\\{n + 1}-grams:" if n + 1 in declared else "\\end\\" if n else "ngram 1=COUNT"
            if fields[0].lower() != expected:
                raise InputError(f"{path}:{number}: expected {expected}")
            if n + 1 not in declared:
                return list(ids), sections
            sections.append((array("q"), array("d")))
        elif not n:
            if not (count := re.fullmatch(r"ngram(\d+)=(\d+)", "".join(fields).lower())):
                raise InputError(f"{path}:{number}: expected a line such as 'ngram 1=5000'")
            declared[int(count[1])] = int(count[2])
        else:
            try:
                (backoff,) = map(float, fields[n + 1 :] or "0")
                if not (len(fields) > n and float(fields[0]) <= 1e-4 and backoff < -LOG_ZERO):
                    raise ValueError
                words = [word.lower() if word.lower() in MARKERS else word for word in fields[1 : n + 1]]
                if n == 1:
                    ids.setdefault(words[0], len(ids))
                sections[-1][0].extend([number, *map(ids.__getitem__, words)])
                sections[-1][1].extend([float(fields[0]), backoff if math.isfinite(backoff) else LOG_ZERO])
            except ValueError:
                raise InputError(
                    f"{path}:{number}: expected a log probability (0 or less), {n} word(s) and any back-off weight"
                ) from None
            except KeyError as word:
                raise InputError(f"{path}:{number}: {word} is not among the 1-grams") from None
    raise InputError(f"{path}: ends before \\end\\; the file is cut short")


def _merge_words(model: NgramModel, merged_id: np.ndarray) -> NgramModel:
    """The model in which words that share a `merged_id` are one. Each merged history weighs in by its likelihood."""
    size = merged_id.max() + 1
    merged = NgramModel([])
    history_mass: np.ndarray = np.ones(1)
    for n in range(model.order):
        grams = merged_id[model.grams(n)]
        keys = size * merged.find(grams[:, :-1]) + grams[:, -1] if n else grams[:, 0]
        keys, index = np.unique(keys, return_inverse=True)
        mass = np.bincount(index, model.joint(n), len(keys))
        merged.levels.append(Level(keys, mass / np.maximum(history_mass[keys // size], 1e-300), np.ones(len(keys))))
        history_mass = mass
    merged.levels[0].probability[START] = 0.0
    merged.normalise()
    return merged


def read_arpa(path: Path, spell: Callable[[str], str] = str.lower) -> tuple[list[str], NgramModel]:
    """The words, respelled by `spell`, and the model. Words that come to share a spelling are merged."""
    words, sections = _parse(path)
    model = NgramModel([])
    for n, (integers, reals) in enumerate(sections):
        rows, values = np.array(integers).reshape(-1, n + 2), 10 ** np.array(reals).reshape(-1, 2)
        numbers, grams = rows[:, 0], rows[:, 1:]
        history = model.find(grams[:, :-1]) if n else np.zeros(len(grams), np.int64)
        if (history == ABSENT).any():
            raise InputError(f"{path}:{numbers[history == ABSENT][0]}: its history is not among the {n}-grams")
        keys, first = np.unique(len(words) * history + grams[:, -1], return_index=True)
        if len(keys) < len(grams):
            raise InputError(f"{path}:{np.delete(numbers, first)[0]}: this {n + 1}-gram is listed twice")
        if n:
            model.levels.append(Level(keys, *values[first].T))
            continue
        if STOP not in keys:
            raise InputError(f"{path}: </s> is not among the 1-grams, so no sentence could end")
        unigrams = Level(np.arange(len(words)), np.zeros(len(words)), np.ones(len(words)))
        unigrams.probability[keys], unigrams.backoff[keys] = values[first].T
        unigrams.probability[START] = 0.0
        model.levels.append(unigrams)

    ids: dict[str, int] = {}
    merged_id = np.array([ids.setdefault(spell(word), len(ids)) for word in words])
    return list(ids), model if len(ids) == len(words) else _merge_words(model, merged_id)

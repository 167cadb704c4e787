"""The CMU Pronouncing Dictionary (Carnegie Mellon University, BSD licence), as pocketsphinx ships it."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

Pronunciations = dict[str, list[tuple[str, ...]]]


def cmu_dictionary_path() -> Path:
    return Path(str(distribution("pocketsphinx").locate_file("pocketsphinx/model/en-us/cmudict-en-us.dict")))


@cache
def cmu_dictionary() -> Pronunciations:
    """Lower-case words and their ARPAbet pronunciations, without stress. Callers share it and must not change it."""
    entries: Pronunciations = {}
    for line in cmu_dictionary_path().read_text(encoding="utf-8").splitlines():
        word, *phones = line.split()
        variants = entries.setdefault(word.partition("(")[0], [])
        if tuple(phones) not in variants:
            variants.append(tuple(phones))
    return entries

"""Pronunciations for English words, and lexicon files in Kaldi's format."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain, islice, product
from pathlib import Path

from farfield.errors import InputError
from farfield.files import read_fields
from farfield.lang.dictionary import Pronunciations, cmu_dictionary
from farfield.lang.g2p import LetterToSound
from farfield.lang.text import fold

MAX_COMPOUND_VARIANTS = 4
MAX_GUESSED_LETTERS = 50
_SIBILANTS = {"S", "Z", "SH", "ZH", "CH", "JH"}
_VOICELESS = {"P", "T", "K", "F", "TH"}
# A spelled letter ("t." or "t_"), or a run of letters, which may be the "'s" after spelled ones.
_PART = re.compile(r"[a-z][._]|[a-z']+")
_HEADER = re.compile(r"words? (phones|phonemes|pronunciations?)", re.IGNORECASE)


@cache
def _letter_to_sound() -> LetterToSound:
    return LetterToSound.train({word: variants for word, variants in cmu_dictionary().items() if "." not in word})


def _with_s(phones: tuple[str, ...]) -> tuple[str, ...]:
    ending = ("IH", "Z") if phones[-1] in _SIBILANTS else ("S",) if phones[-1] in _VOICELESS else ("Z",)
    return phones + ending


def _analyse(word: str) -> tuple[list[str], bool]:
    """The parts to pronounce one after another (none if there is no way), and whether an -s ending follows them."""
    dictionary = cmu_dictionary()
    decomposed = unicodedata.normalize("NFKD", word.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    word = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    if word in dictionary:
        return [word], False
    if not re.fullmatch(r"[a-z'._-]+", word):
        return [], False
    stem = re.sub(r"('s|(?<=[._])s)$", "", word)
    if stem in dictionary:
        return [stem], True
    parts = [part.replace("_", ".") for part in _PART.findall(stem)]
    parts = [part if part in dictionary else part.strip("'") for part in parts]
    return [part for part in parts if part], stem != word


def pronounce(words: Iterable[str]) -> Pronunciations:
    """ARPAbet pronunciations, from the dictionary where it has the word or its parts and otherwise from spelling.

    Words that cannot be sounded out, such as those with digits or brackets, are left out.
    """
    dictionary = cmu_dictionary()
    analyses = {word: _analyse(word) for word in sorted(set(words))}
    unknown = {part for parts, _ in analyses.values() for part in parts if part not in dictionary}
    unknown = {part for part in unknown if len(part) <= MAX_GUESSED_LETTERS}
    guessed = _letter_to_sound().predict(sorted(unknown)) if unknown else {}
    found = {}
    for word, (parts, ends_in_s) in analyses.items():
        if parts and all(part in dictionary or part in guessed for part in parts):
            choices = product(*(dictionary.get(part) or [guessed[part]] for part in parts))
            variants = [tuple(chain(*choice)) for choice in islice(choices, MAX_COMPOUND_VARIANTS)]
            found[word] = list(dict.fromkeys(map(_with_s, variants) if ends_in_s else variants))
    return found


def read_lexicon(path: Path) -> Pronunciations:
    """Lines of a word and its phones. Words are made lower-case, and CMUdict's `word(2)` is another `word`."""
    entries: Pronunciations = {}
    lines = [(number, fields) for number, fields in read_fields(path) if not fields[0].startswith(";;")]
    # "#" is also a word in some lexicons, and then it has the phones that the others have.
    used = {phone for _, (word, *phones) in lines if not word.startswith("#") for phone in phones}
    for number, (word, *phones) in lines:
        comment = word.startswith("#") and not (phones and used.issuperset(phones))
        if comment or _HEADER.fullmatch(" ".join([word, *phones])):
            continue
        if "#" in phones:
            del phones[phones.index("#") :]
        if not phones:
            raise InputError(f"{path}:{number}: '{word}' has no phones")
        if re.fullmatch(r"\d*\.\d+(e-\d+)?|1", phones[0]):
            raise InputError(f"{path}:{number}: '{phones[0]}' is a probability; give lexicon.txt, not lexiconp.txt")
        variants = entries.setdefault(fold(re.sub(r"(?<=.)\(\d+\)$", "", word)), [])
        if tuple(phones) not in variants:
            variants.append(tuple(phones))
    if not entries:
        raise InputError(f"{path}: the lexicon is empty")
    return entries

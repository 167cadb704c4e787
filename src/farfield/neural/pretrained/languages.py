"""The languages that a checkpoint knows, and what a text shows of its own. This module imports no torch."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from farfield.errors import InputError
from farfield.files import read_text
from farfield.neural.pretrained.checkpoint import kind_of, read_config, reading
from farfield.settings import suggest

# A transducer's files name no languages. These are on the card of parakeet-tdt-0.6b-v3, the one with 8,193 units.
_MULTILINGUAL_UNITS = 8193
_MULTILINGUAL = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"
_ALPHABETS = {"bg": "CYRILLIC", "ru": "CYRILLIC", "uk": "CYRILLIC", "el": "GREEK"}
_LATIN = "LATIN"
# A fifth of English text, and next to nothing of the other languages'.
_ENGLISH = frozenset("the and you that it this with what yeah they she his would there which it's i'm don't".split())  # noqa: SIM905
_LEAST_ENGLISH = 0.05


def _known_languages(folder: Path) -> list[str]:
    if (kind := kind_of(folder)) == "whisper":
        with reading(folder):
            generation = json.loads(read_text(folder / "generation_config.json"))
        if generation.get("is_multilingual"):
            return [token.strip("<|>") for token in generation["lang_to_id"]]
    elif kind == "transducer" and read_config(folder).get("vocab_size") == _MULTILINGUAL_UNITS:
        return _MULTILINGUAL.split()
    return ["en"]


def language_code(folder: Path, language: str | None) -> str | None:
    """The checkpoint's code for `de`, `de-AT` or `German`."""
    if language is None:
        return None
    if language in (known := _known_languages(folder)):
        return language
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE  # takes seconds

    code = TO_LANGUAGE_CODE.get(language.lower(), language.lower().replace("_", "-").partition("-")[0])
    if code in known:
        return str(code)
    if code in TO_LANGUAGE_CODE.values():
        raise InputError(f"this model knows {', '.join(known)}; for '{language}', give --model whisper")
    names = [*known, *(name for name, one in TO_LANGUAGE_CODE.items() if one in known)]
    raise InputError(f"this model does not know the language '{language}'; {suggest(language, names)}")


def alphabet_of(language: str) -> str:
    """As Unicode's names of its letters begin."""
    return _ALPHABETS.get(language, _LATIN)


def _alphabets(text: str) -> Counter[str]:
    return Counter(unicodedata.name(letter, "").partition(" ")[0] for letter in text if letter.isalpha())


def usual_alphabet(words: Iterable[str]) -> str:
    counts = _alphabets("".join(words))
    return max([_LATIN, *_ALPHABETS.values()], key=counts.__getitem__)


def is_foreign(text: str, alphabet: str) -> bool:
    """Whether a text has Cyrillic or Greek letters where it should not. Every language borrows Latin names."""
    return any(found != alphabet and found in _ALPHABETS.values() for found in _alphabets(text))


def is_english(words: Sequence[str]) -> bool:
    return sum(word.lower().strip(".,?!") in _ENGLISH for word in words) >= _LEAST_ENGLISH * len(words)

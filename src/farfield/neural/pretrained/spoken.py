"""Written English, with its capitals, digits and signs, as the words of the recipe's references."""

import re
from collections.abc import Sequence
from itertools import groupby

from farfield.corpus.text import normalise

_UNITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_TEENS = ("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_SIGNS = {"%": " percent ", "&": " and ", "+": " plus ", "°": " degrees "}
_SHORT_FORMS = {"ok": "okay", "mr": "mister", "mrs": "missus", "dr": "doctor", "etc": "et cetera", "mhm": "mm-hmm"}
_NUMBER = re.compile(
    r"(?P<currency>[$£€])?(?P<whole>\d{1,3}(?:,\d{3})+|\d+)(?:\.(?P<decimals>\d+)|:(?P<minutes>\d\d))?"
    r"(?P<ending>(?:st|nd|rd|th|'?s)\b)?",
    re.ASCII,
)
# Capitals with stops, up to three capitals, or more without a vowel. Other words in capitals are mostly said as words.
_LETTERS = re.compile(r"\b(?P<letters>(?:[A-Za-z]\.){2,}|[A-Z]{2,3}|[B-DF-HJ-NP-TV-XZ]{4,})(?P<ending>'?s)?(?!\w)")
_NEVER_LETTERS = {
    "THE",
    "AND",
    "OF",
    "IN",
    "TO",
    "IS",
    "YOU",
    "NOT",
    "FOR",
    "ON",
    "MY",
    "WE",
    "ARE",
    "BUT",
    "HIS",
    "HER",
}


def _cardinal(number: int) -> str:
    if number < 20:
        return (_UNITS + _TEENS)[number]
    size = next((size for size in _SCALES if size <= number), 10)
    count, rest = divmod(number, size)
    head = _TENS[count - 2] if size == 10 else f"{_cardinal(count)} {_SCALES[size]}"
    return f"{head} {_cardinal(rest)}" if rest else head


def _digits(text: str) -> str:
    return " ".join(_UNITS[int(digit)] for digit in text)


def _in_pairs(first: int, second: int, if_none: str) -> str:
    """As years and times of day are said."""
    return f"{_cardinal(first)} {'oh ' * (0 < second < 10)}{_cardinal(second) if second else if_none}"


def _say_number(found: re.Match[str]) -> str:
    currency, written, decimals, minutes, ending = found.groups("")
    whole = written.replace(",", "")
    if len(whole) > 12 or (len(whole) > 1 and whole[0] == "0" and not minutes):
        said = _digits(whole)
    elif minutes:
        said = _in_pairs(int(whole), int(minutes), "o'clock")
    elif re.fullmatch(r"1[1-9]\d\d|20[1-9]\d", written) and not (currency or decimals):
        said = _in_pairs(*divmod(int(whole), 100), "hundred")
    else:
        said = _cardinal(int(whole))
    if ending in ("s", "'s"):
        said = re.sub("y$", "ie", said) + "s"
    elif ending:
        head, _, last = said.rpartition(" ")
        said = f"{head} {_ORDINALS.get(last) or re.sub('y$', 'ie', last).replace('twelve', 'twelf') + 'th'}"
    cents = _cardinal(int(decimals)) if currency and len(decimals) == 2 else ""
    if decimals and not cents:
        said += f" point {_digits(decimals)}"
    if currency:
        said += f" {_CURRENCIES[currency]}{'s' * (said != 'one')} {cents.replace('zero', '')}"
    return f" {said} "


def _spell(found: re.Match[str]) -> str:
    """In AMI's way, which `normalise` reads."""
    letters = found["letters"].replace(".", "")
    return "okay" if letters == "OK" else "_".join(letters) + "_" + (found["ending"] or "")


def without_shouting(texts: Sequence[str]) -> list[str]:
    """The words, with a heading or a cry in capitals lowered, so that its short words are not taken for letters.

    It is told from a row of abbreviations by a word such as THE. What has no vowel, as TV, stays as it is.
    """
    lowered = []
    for _, group in groupby(texts, str.isupper):
        run = list(group)
        shouted = any(text.strip('.,;:!?"') in _NEVER_LETTERS for text in run)
        lowered += [text.lower() if shouted and re.search("[AEIOUY]", text) else text for text in run]
    return lowered


def spoken_words(written: str) -> list[str]:
    """`TVs,` gives `t. v.s`, `$12.50` gives `twelve dollars fifty`, and punctuation gives nothing."""
    text = _NUMBER.sub(_say_number, written).translate(str.maketrans(_SIGNS))
    words = (word for part in _LETTERS.sub(_spell, text).split() for word in normalise(part.strip('"')))
    return [part for word in words for part in _SHORT_FORMS.get(word, word).split()]

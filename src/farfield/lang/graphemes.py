"""Letters as the units of words, for languages that have no lexicon."""

import unicodedata
from collections.abc import Collection, Iterable

from farfield.lang.dictionary import Pronunciations, cmu_dictionary
from farfield.lang.text import fold

_LEAST_IN_DICTIONARY = 0.5  # of the different words of an English text


def letters(word: str) -> tuple[str, ...]:
    """An accented letter is one unit, and a Hangul syllable two or three. A tag such as [noise] has none."""
    if word[0] + word[-1] in ("<>", "[]"):
        return ()
    spread = (unicodedata.normalize("NFD", one) if "\uac00" <= one <= "\ud7a3" else one for one in fold(word))
    return tuple(one for one in "".join(spread) if unicodedata.category(one)[0] in "LMN")


def spell_out(words: Iterable[str], alphabet: Collection[str]) -> Pronunciations:
    """Words as letters. Those with a letter outside `alphabet` are left out: nothing would train its model."""
    spelled = {word: letters(word) for word in words}
    return {word: [units] for word, units in spelled.items() if units and all(one in alphabet for one in units)}


def is_english(words: Iterable[str]) -> bool:
    """Whether most different words are in CMU's dictionary, which has the commonest ones of several languages."""
    spoken = [fold(word) for word in set(words) if letters(word)]
    return sum(word in cmu_dictionary() for word in spoken) > _LEAST_IN_DICTIONARY * len(spoken)

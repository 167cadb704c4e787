"""Meeting talk from a small grammar, grammar.yaml."""

import random
import re
from itertools import accumulate
from pathlib import Path

from farfield.lang.dictionary import cmu_dictionary
from farfield.settings import read_yaml
from farfield.simulate.records import PUNCTUATION

_BACKCHANNEL_SHARE = 0.15
_MOST_WORDS = 20
_FILLER_SHARE = 0.1  # of the places between words
# Zipf-Mandelbrot: the alternative of rank r, from 0, has the weight (r + offset) ** -exponent.
_PHRASE_LAW, _WORD_LAW = (3, 0.4), (60, 3.5)


def _inflect(word: str, ending: str) -> str | None:
    """The regular form with `ending` (s, ed or ing), if the dictionary has it."""
    if ending != "ing" and re.search("[^aeiou]y$", word):
        forms = [word[:-1] + ("ies" if ending == "s" else "ied")]
    elif ending == "s":
        forms = [word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")]
    else:
        forms = [word + word[-1] + ending, word.removesuffix("e") + ending, word + ending]
    return next((form for form in forms if form in cmu_dictionary()), None)


class SentenceGenerator:
    """Draws sentences, and never says the same thing twice, backchannels apart."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._said: set[tuple[str, ...]] = set()
        grammar = read_yaml(Path(__file__).with_name("grammar.yaml"))
        choices = {name: [part.split() for part in text.split("|")] for name, text in grammar["phrases"].items()}
        for name, text in grammar["words"].items():
            choices[name] = [[word] for word in text.split()]
            for ending in grammar["endings"].get(name, []):
                choices[f"{name}+{ending}"] = [[form] for word in text.split() if (form := _inflect(word, ending))]
        self._rules = {}
        for name, alternatives in choices.items():
            offset, exponent = _PHRASE_LAW if name in grammar["phrases"] else _WORD_LAW
            weights = ((rank + offset) ** -exponent for rank in range(len(alternatives)))
            self._rules[name] = alternatives, list(accumulate(weights))

    @property
    def vocabulary(self) -> set[str]:
        tokens = {token for alternatives, _ in self._rules.values() for tokens in alternatives for token in tokens}
        return tokens - self._rules.keys() - PUNCTUATION | {"an"}

    def _expand(self, symbol: str) -> list[str]:
        if symbol not in self._rules:
            return [symbol]
        alternatives, weights = self._rules[symbol]
        chosen = self._random.choices(alternatives, cum_weights=weights)[0]
        return [token for part in chosen for token in self._expand(part)]

    def draw(self) -> list[str]:
        """One utterance's words and punctuation."""
        if self._random.random() < _BACKCHANNEL_SHARE:
            return self._expand("BACKCHANNEL")
        while True:
            tokens: list[str] = []
            for token in (gist := self._expand("SENTENCE")):
                if token not in PUNCTUATION and self._random.random() < _FILLER_SHARE:
                    tokens += self._expand("FILLER")
                tokens.append(token)
            for index, token in enumerate(tokens[:-1]):
                if token == "a" and cmu_dictionary()[tokens[index + 1]][0][0][0] in "AEIOU":
                    tokens[index] = "an"
            words = tuple(token for token in gist if token not in PUNCTUATION)
            if 4 <= len(words) <= _MOST_WORDS and words not in self._said:
                self._said.add(words)
                return tokens

"""From the lexicon's ARPAbet to the IPA of espeak's British English.

The default voices were trained on that whatever their accent, and supply an American r after a vowel themselves.

The lexicon marks no stress, so it is guessed from the vowels and the spelling.
"""

# ruff: noqa: RUF001
import re


def _table(text: str) -> dict[str, str]:
    return dict(entry.split("=") for entry in text.split())


_VOWELS = _table("AA=ɒ AE=a AH=ʌ AO=ɔː AW=aʊ AY=aɪ EH=ɛ ER=ɜː EY=eɪ IH=ɪ IY=iː OW=əʊ OY=ɔɪ UH=ʊ UW=uː")
_UNSTRESSED = _table("AH=ə ER=ə IY=ɪ")
_BEFORE_R = _table("AA=ɑː EH=eə IH=iə IY=iə UH=ʊə")
_CONSONANTS = _table(
    "B=b CH=tʃ D=d DH=ð F=f G=ɡ HH=h JH=dʒ K=k L=l M=m N=n NG=ŋ P=p R=ɹ S=s SH=ʃ T=t TH=θ V=v W=w Y=j Z=z ZH=ʒ"
)
_WEAK_WORDS = re.compile(
    "a|an|and|are|as|at|be|but|by|can|for|from|had|has|have|he|i|if|in|is|it|it's|its|me|my|of|or|our|she|than|the|"
    "their|them|there|they|to|us|was|we|we're|were|will|with|would|you|your"
)
_WEAK_PREFIX = re.compile("a[^aeiou]|be|com|con|de|dis|e[fmnx]|im|in|ob|pre|pro|re|su[^r]|to|un")
_LONG_E = re.compile("ee|ea|ie[cfv]|eiv|et(e|ing)|ine")
_STRESS_BEFORE = {2: re.compile(r".*([ts]ion|cian|[ct]ial|cient|ic)s?"), 3: re.compile(r".*(it(y|ies)|ical|ogy|ional)")}


def _stressed_vowel(word: str, vowels: list[str]) -> int:
    for from_end, ending in _STRESS_BEFORE.items():
        if len(vowels) >= from_end and ending.fullmatch(word):
            return len(vowels) - from_end
    for index, vowel in enumerate(vowels):
        reducible = (
            vowel in ("AH", "IH", "ER")
            or (
                vowel == "IY"
                and (word.startswith(("be", "de", "pre", "re")) if index == 0 else not _LONG_E.search(word, 2))
            )
            or (vowel == "OW" and 0 < index == len(vowels) - 1 and re.search("ow?e?[sd]?$", word))
        )
        if not reducible:
            return index
    return int(len(vowels) > 2 and bool(_WEAK_PREFIX.match(word)))


def to_ipa(word: str, phones: tuple[str, ...]) -> str:
    places = [place for place, phone in enumerate(phones) if phone in _VOWELS]
    if not places:  # a hum such as mm-hmm, for which some voices give silence unless it has a vowel
        return "".join(_CONSONANTS[phone] for phone in phones).replace("m", "əm")
    weak = _WEAK_WORDS.fullmatch(word)
    stressed = -1 if weak else places[_stressed_vowel(word, [phones[place] for place in places])]
    symbols = []
    for place, (phone, following) in enumerate(zip(phones, [*phones[1:], ""], strict=True)):
        if phone in _CONSONANTS:
            symbols.append("" if phone == "R" and following not in _VOWELS else _CONSONANTS[phone])
            continue
        if following == "R" and phone in _BEFORE_R and place + 2 not in places:
            vowel = _BEFORE_R[phone]
        elif phone in _UNSTRESSED and place != stressed and not (weak and phone == "IY"):
            vowel = _UNSTRESSED[phone]
        else:
            vowel = _VOWELS[phone]
        linking_r = "ɹ" if phone == "ER" and following in _VOWELS else ""
        symbols.append(("ˈ" if place == stressed else "") + vowel + linking_r)
    return "".join(symbols)

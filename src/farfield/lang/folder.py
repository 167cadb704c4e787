"""The lang folder: phones, words, pronunciations and the language model."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from farfield.corpus.manifests import Segment
from farfield.files import read_fields, read_record, write_record

FORMAT_VERSION = 1
LEXICON = "lexicon.txt"
ARPA = "lm.arpa.gz"
SUMMARY = "summary.json"
SYMBOLS = "symbols.json"


@dataclass(frozen=True)
class Lang:
    folder: Path
    phones: list[str]  # begins with SPECIAL_PHONES
    words: list[str]  # begins with "<eps>"
    pronunciations: dict[str, list[tuple[int, ...]]]  # indices into `phones`
    vocabulary: set[str]  # the words that the graph can put out

    @classmethod
    def load(cls, folder: Path) -> Lang:
        symbols = read_record(folder / SYMBOLS, FORMAT_VERSION)
        phone_ids = {phone: i for i, phone in enumerate(symbols["phones"])}
        pronunciations: dict[str, list[tuple[int, ...]]] = {}
        for _, (word, *phones) in read_fields(folder / LEXICON):
            pronunciations.setdefault(word, []).append(tuple(phone_ids[phone] for phone in phones))
        return cls(folder, symbols["phones"], symbols["words"], pronunciations, set(symbols["vocabulary"]))

    def save(self) -> None:
        lines = (
            f"{word} {' '.join(self.phones[phone] for phone in variant)}\n"
            for word, variants in self.pronunciations.items()
            for variant in variants
        )
        (self.folder / LEXICON).write_text("".join(lines), encoding="utf-8")
        symbols = {"phones": self.phones, "words": self.words, "vocabulary": sorted(self.vocabulary)}
        write_record(self.folder / SYMBOLS, FORMAT_VERSION, symbols)

    def numbers(self) -> dict[str, int]:
        """The ids of the words that the graph can put out."""
        return {word: number for number, word in enumerate(self.words) if word in self.vocabulary}


def oov_rate(lang: Lang, segments: Iterable[Segment]) -> float:
    """The share of running words, from 0 to 1, that the decoder cannot put out."""
    words = [word for segment in segments for word in segment.words]
    return sum(word not in lang.vocabulary for word in words) / max(len(words), 1)

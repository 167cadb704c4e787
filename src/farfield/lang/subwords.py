"""The units that a CTC model puts out: how words are spelt in them, and how they join into words again."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import sentencepiece
import tokenizers

from farfield.errors import InputError
from farfield.files import read_record, write_record

FORMAT_VERSION = 1
UNITS_FILE = "units.json"
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"  # sentencepiece's mark for the start of a word
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass(frozen=True)
class Units:
    """Unit i is `pieces[i]`. A piece that begins with SPACE begins a word."""

    pieces: tuple[str, ...]
    blank: int
    ignored: tuple[int, ...] = ()  # such as <unk>: they spell nothing, and are read as blanks
    # Words are cut into pieces by one of these, or else letter by letter.
    sentencepiece_hex: str | None = None
    tokenizer_json: str | None = None

    def __len__(self) -> int:
        return len(self.pieces)

    @classmethod
    def of_sentencepiece(cls, model: bytes) -> Units:
        """The model's pieces, and after them the blank."""
        processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        ids = range(len(processor))
        ignored = tuple(i for i in ids if processor.is_unknown(i) or processor.is_control(i) or processor.is_unused(i))
        return cls((*map(processor.id_to_piece, ids), "<blank>"), len(ids), ignored, sentencepiece_hex=model.hex())

    @classmethod
    def of_tokenizer(cls, tokenizer: Any, count: int, blank: int) -> Units:
        """The units of a Hugging Face tokenizer, for a model with `count` outputs. Capitals alone are lowered."""
        delimiter = getattr(tokenizer, "word_delimiter_token", None)
        names = {i: SPACE if name == delimiter else name for name, i in tokenizer.get_vocab().items()}
        special = set(tokenizer.all_special_ids)
        spoken = {i for i, name in names.items() if i < count and i != blank and (name == SPACE or i not in special)}
        backend = getattr(tokenizer, "backend_tokenizer", None)
        if backend is None and "".join(names[i] for i in spoken).isupper():
            names = {i: name.lower() for i, name in names.items()}
        pieces = tuple(names.get(i, f"<{i}>") for i in range(count))
        ignored = tuple(sorted(set(range(count)) - spoken - {blank}))
        return cls(pieces, blank, ignored, tokenizer_json=None if backend is None else backend.to_str())

    def save(self, directory: Path) -> None:
        write_record(directory / UNITS_FILE, FORMAT_VERSION, asdict(self))

    @classmethod
    def load(cls, directory: Path) -> Units:
        return cls.of_record(read_record(directory / UNITS_FILE, FORMAT_VERSION))

    @classmethod
    def of_record(cls, stored: dict[str, Any]) -> Units:
        """From the fields, as JSON holds them."""
        fields: dict[str, Any] = stored | {"pieces": tuple(stored["pieces"]), "ignored": tuple(stored["ignored"])}
        return cls(**fields)

    @cached_property
    def ids(self) -> dict[str, int]:
        """The pieces that spell something."""
        silent = {self.blank, *self.ignored}
        return {piece: i for i, piece in enumerate(self.pieces) if i not in silent}

    @cached_property
    def separator(self) -> int | None:
        """SPACE, if it is only ever a unit of its own. Such models put it between words, and not before the first."""
        return self.ids.get(SPACE) if sum(piece.startswith(SPACE) for piece in self.ids) == 1 else None

    @cached_property
    def _cut(self) -> Callable[[str], list[str]]:
        if self.sentencepiece_hex:
            processor = sentencepiece.SentencePieceProcessor(model_proto=bytes.fromhex(self.sentencepiece_hex))
            return lambda word: processor.encode(word, out_type=str)
        if self.tokenizer_json:
            tokenizer = tokenizers.Tokenizer.from_str(self.tokenizer_json)
            return lambda word: tokenizer.encode(word, add_special_tokens=False).tokens
        return list

    def _spell_exactly(self, word: str) -> tuple[int, ...] | None:
        if not (pieces := self._cut(word)):
            return None
        if SPACE in self.ids and not pieces[0].startswith(SPACE):
            pieces = [SPACE, *pieces]
        return tuple(self.ids[piece] for piece in pieces) if all(piece in self.ids for piece in pieces) else None

    def spell(self, word: str) -> tuple[int, ...] | None:
        """The word's units, or None if they cannot spell it.

        Where they must, letter case and punctuation give way: `T.` may be spelt as `t`, and `mm-hmm` as `mm hmm`.
        """
        forms = (word, word.lower(), word.upper())
        for form in forms:
            if spelt := self._spell_exactly(form):
                return spelt
        for form in forms:
            bare = "".join(char for char in form.replace("-", " ") if char.isalnum() or char in self.ids or char == " ")
            if (parts := [self._spell_exactly(part) for part in bare.split()]) and all(parts):
                return tuple(unit for part in parts for unit in part or ())
        return None

    def encode(self, words: Iterable[str]) -> list[int] | None:
        """A transcript's labels for training, or None if one of its words cannot be spelt."""
        spellings = [self.spell(word) for word in words]
        if not all(spellings):
            return None
        labels = [unit for spelt in spellings for unit in spelt or ()]
        return labels if self.separator is None else labels[1:]

    def join(self, labels: Sequence[int]) -> list[tuple[str, int, int]]:
        """Each word that `labels` spell, with the indices of its first and last label. A bare SPACE is in no word."""
        groups: list[list[int]] = [[]]
        for index, label in enumerate(labels):
            if (piece := self.pieces[label]) in self.ids:
                if piece.startswith(SPACE):
                    groups.append([])
                if piece != SPACE:
                    groups[-1].append(index)
        return [(self._text(labels[i] for i in group), group[0], group[-1]) for group in groups if group]

    def _text(self, labels: Iterable[int]) -> str:
        pieces = (self.pieces[label].replace(SPACE, "") for label in labels)
        parts = (bytes.fromhex(byte[1]) if (byte := _BYTE.fullmatch(piece)) else piece.encode() for piece in pieces)
        return b"".join(parts).decode(errors="replace")


def read_sentencepiece(path: Path) -> Units:
    """A user's own sentencepiece model."""
    try:
        if model := path.read_bytes():
            return Units.of_sentencepiece(model)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except RuntimeError:
        pass
    raise InputError(f"{path}: not a sentencepiece model; give the .model file that spm_train wrote")


def train_units(sentences: Iterable[str], count: int) -> Units:
    """About `count` byte-pair units: fewer if the text is too small for them, more if it has more characters."""
    words = sorted(word for sentence in sentences for word in sentence.split())
    if not words:
        raise InputError("the training transcripts have no words to make units from")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words),
        model_writer=model,
        model_type="bpe",
        vocab_size=max(count - 1, len(set("".join(words))) + 2),  # the blank is ours; SPACE and <unk> are its own
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # so that joined pieces give back the transcripts' spelling
        max_sentence_length=1 << 16,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return Units.of_sentencepiece(model.getvalue())


def least_frames(labels: Sequence[int]) -> int:
    """The fewest frames that CTC needs: one for each label, and a blank between two equal ones."""
    return len(labels) + sum(left == right for left, right in pairwise(labels))

import pytest
import sentencepiece
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from farfield.errors import InputError
from farfield.lang.subwords import SPACE, Units, read_sentencepiece, train_units


def words_of(units, labels):
    return [text for text, _, _ in units.join(labels)]


@given(st.lists(st.text("abÉé'.-今天\ufb01", min_size=1, max_size=8), min_size=1, max_size=8), st.integers(1, 60))
def test_any_text_gives_units_that_spell_it_back(words, count):
    units = train_units([" ".join(words)], count)
    assert words_of(units, units.encode(words)) == words
    assert units == train_units(reversed(words), count)
    assert len(units) <= max(count, len(set("".join(words))) + 3)


def test_case_and_punctuation_give_way_but_letters_do_not():
    units = Units(("<pad>", SPACE, *"tmh'"), 0)
    assert words_of(units, units.encode(["T.", "mm-hmm", "t'm"])) == ["t", "mm", "hmm", "t'm"]
    assert units.encode(["t", "t"]) == [2, 1, 2]
    assert [units.spell(word) for word in ("té", "t1", "...")] == [None] * 3


def test_a_users_model_spells_as_sentencepiece_does(tmp_path):
    text = ["the cat sat on the mat", "that is that"]
    options = {"vocab_size": 280, "hard_vocab_limit": False, "byte_fallback": True, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(text), model_prefix=tmp_path / "own", **options)
    read_sentencepiece(tmp_path / "own.model").save(tmp_path)
    units, words = Units.load(tmp_path), ["that", "café"]
    assert units.encode(words) == sentencepiece.SentencePieceProcessor(str(tmp_path / "own.model")).encode("that café")
    assert words_of(units, [0, *units.encode(words), units.blank]) == words
    with pytest.raises(InputError, match=r"own\.vocab: not a sentencepiece model"):
        read_sentencepiece(tmp_path / "own.vocab")


def test_a_hugging_face_tokenizer_spells_as_it_does_itself(tmp_path):
    class Tokenizer:
        backend_tokenizer = tokenizers.SentencePieceBPETokenizer()
        backend_tokenizer.train_from_iterator(["the cat sat on the mat"], 20, 1, ["<unk>"], show_progress=False)
        backend_tokenizer = tokenizers.Tokenizer.from_str(backend_tokenizer.to_str())
        get_vocab, all_special_ids = backend_tokenizer.get_vocab, (0,)

    Units.of_tokenizer(Tokenizer, 21, 20).save(tmp_path)
    units = Units.load(tmp_path)
    assert units.encode(["the", "Cats"]) == Tokenizer.backend_tokenizer.encode("the cats").ids
    assert units.spell("zoo") is None and units.ignored == (0,)

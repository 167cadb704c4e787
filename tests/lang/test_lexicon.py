import random

import pytest

from farfield.errors import InputError
from farfield.lang.dictionary import cmu_dictionary
from farfield.lang.g2p import LetterToSound
from farfield.lang.lexicon import pronounce, read_lexicon


def spoken(word):
    return [" ".join(variant) for variant in pronounce([word])[word]]


def test_dictionary_gathers_variants():
    assert cmu_dictionary()["the"] == [("DH", "AH"), ("DH", "IY")]
    assert not any("(" in word for word in cmu_dictionary())


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("Remote", "R IH M OW T"),
        ("mm-hmm", "M HH M"),
        ("kiwi's", "K IY W IY Z"),
        ("chalk\u2019s", "CH AA K S"),
        ("sponge's", "S P AH N JH IH Z"),
        ("l_c_d_s", "EH L S IY D IY Z"),
        ("v.s", "V IY Z"),
        ("naïve", "N AY IY V"),
        ("'banana'", "B AH N AE N AH"),
        ("scrollwheel", "S K R OW L W IY L"),
    ],
)
def test_pronunciations(word, phones):
    assert phones in spoken(word)


def test_words_that_cannot_be_sounded_out_are_left_out():
    assert list(pronounce(["<unk>", "[noise]", "r2d2", "-", "'", "", "слово", "z" * 500, "yes"])) == ["yes"]


def test_compounds_do_not_multiply_variants_without_end():
    assert len(spoken("-".join(["the"] * 30))) == 4


def test_accuracy_on_held_out_words():
    dictionary = {word: variants for word, variants in cmu_dictionary().items() if "." not in word}
    held_out = {word: dictionary.pop(word) for word in random.Random(0).sample(sorted(dictionary), 5000)}
    guessed = LetterToSound.train(dictionary).predict(list(held_out))
    accuracy = sum(guessed.get(word) in variants for word, variants in held_out.items()) / len(held_out)
    print(f"{accuracy:.1%} of held-out words are exactly right")
    assert accuracy > 0.70


def test_lexicon_as_typed(tmp_path):
    (tmp_path / "lexicon").write_bytes(
        "\ufeff;;; note\r\nÉTÉ\te t E\r\n\r\ne\u0301té(2)  e t e # note\r\nété e t e\r\n".encode()
    )
    assert read_lexicon(tmp_path / "lexicon") == {"été": [("e", "t", "E"), ("e", "t", "e")]}


@pytest.mark.parametrize(("text", "cause"), [("a x\nb\n", ":2: 'b' has no"), ("a 1.0 x", "lexiconp"), ("\n", "empty")])
def test_faulty_lexicon(text, cause, tmp_path):
    (tmp_path / "lexicon").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_lexicon(tmp_path / "lexicon")


def test_comments_and_a_header_add_no_phones(tmp_path):
    (tmp_path / "lexicon").write_text("# my lexicon\n#\nWord\tPronunciation\nash a sh\nhé h e\n# h a sh\n", "cp1252")
    assert read_lexicon(tmp_path / "lexicon") == {"ash": [("a", "sh")], "hé": [("h", "e")], "#": [("h", "a", "sh")]}

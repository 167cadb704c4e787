import json

import numpy as np
import pytest
import torch
import transformers
from tiny_checkpoints import tiny_parakeet

from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Word, read_hypotheses, write_hypotheses
from farfield.decode.written import recognise_written, scored_words
from farfield.errors import InputError
from farfield.neural.pretrained.checkpoint import load_processors
from farfield.neural.pretrained.languages import is_english, language_code
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.pretrained.transducer import Transducer
from farfield.neural.pretrained.writer import Written

SECOND = 16_000


def notes(samples, seed=0):
    pitches = np.random.default_rng(seed).uniform(0.1, 2, samples // 1200 + 1).repeat(1200)[:samples]
    return (0.4 * np.sin(np.cumsum(pitches))).astype(np.float32)


@pytest.mark.parametrize("head", ["TDT", "RNNT"])
def test_a_batch_gives_the_tokens_and_frames_of_transformers_loop(tmp_path, head):
    folder = tiny_parakeet(tmp_path, head, blank_bias=3.4, scale_input=False)
    network = getattr(transformers, f"ParakeetFor{head}").from_pretrained(folder)
    extractor, _ = load_processors(folder)
    batch = [notes(length, length) for length in (1600, 12_345, 50_000, 12_960)]
    found, blanks = Transducer(folder, "float32", "cpu").tokens(batch), 0
    for samples, tokens in zip(batch, found, strict=True):
        plain = network.generate(**extractor(samples, sampling_rate=SECOND, return_tensors="pt"), max_length=1000)
        units, steps = plain.sequences[0, 1:], plain.durations[0, 1:]
        spoken = units != network.config.blank_token_id
        expected = torch.stack([units, steps.cumsum(0) - steps], 1)[spoken].tolist()
        assert [[token.unit, token.frame] for token in tokens] == expected
        blanks += int((~spoken).sum())
    assert blanks and len({token.unit for tokens in found for token in tokens}) > 3


def with_cyrillic(folder):
    """A tiny transducer, half of whose letters are Cyrillic."""
    tiny_parakeet(folder, "TDT", scale_input=False)
    content = json.loads((folder / "tokenizer.json").read_text())
    swapped = dict(zip("bdfhjlnprtvxz", "бвгджзиклмнпф", strict=True))
    content["model"]["vocab"] = {swapped.get(piece, piece): i for piece, i in content["model"]["vocab"].items()}
    (folder / "tokenizer.json").write_text(json.dumps(content))
    return folder


def test_a_language_keeps_a_transducer_to_its_alphabet_and_long_segments_are_heard_whole(tmp_path):
    folder, samples = with_cyrillic(tmp_path), notes(40 * SECOND)
    segments = [Segment("long", "m", "a", SECOND, 40 * SECOND, ""), Segment("mute", "m", "a", 0, 1, "")]

    def heard(language):
        model = Transducer(folder, "auto", "cpu", language)
        return recognise_written(model, segments, lambda one: samples[SECOND:] if one.id == "long" else None)[0]

    free, told = heard(None), heard("English")
    assert not "".join(word.written for word in free["long"]).isascii()
    assert "".join(word.written for word in told["long"]).isascii() and told["mute"] is None
    assert SECOND <= told["long"][0].start < 10 * SECOND and 35 * SECOND < told["long"][-1].end <= 40 * SECOND


def test_the_languages_that_a_transducer_knows(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "parakeet_tdt", "vocab_size": 8193}')
    assert [language_code(tmp_path, name) for name in ("de-AT", "Greek", None)] == ["de", "el", None]
    with pytest.raises(InputError, match=r"knows bg, cs, .*; for 'ja', give --model whisper"):
        language_code(tmp_path, "ja")
    assert PretrainedSettings(checkpoint=str(tmp_path), language="de").kind == "transducer"
    names = ("nvidia/parakeet-tdt-0.6b-v3", "nvidia/parakeet-rnnt-1.1b", "nvidia/parakeet-ctc-0.6b")
    assert [PretrainedSettings(checkpoint=name).kind for name in names] == ["transducer", "transducer", "ctc"]


def test_english_is_told_from_its_neighbours():
    assert is_english("So we have 25 of them, and no more.".split())  # noqa: SIM905
    for text in ("Was will er also in 25 Tagen?", "Is dat zo, of was het 25?", "Det er for 25 kroner i dag."):
        assert not is_english(text.split())


def test_words_keep_their_written_form_beside_the_scored_one(tmp_path):
    texts = ["«", "Pay", "$12", "»", "now,", "OK", "?"]
    segment = Segment("s", "m", "a", 100, 1000, "")
    words = scored_words([Written(text, 10 * i, 10 * i + 10, True) for i, text in enumerate(texts)], segment)
    assert words == [
        Word("pay", 110, 120, "« Pay"),
        Word("twelve", 120, 125, "$12 »"),
        Word("dollars", 125, 130, ""),
        Word("now", 140, 150, "now,"),
        Word("okay", 150, 160, "OK ?"),
    ]
    stored = {"s": words, "plain": [Word("a", 0, 1)], "empty": [], "failed": None}
    write_hypotheses(tmp_path, stored)
    assert read_hypotheses(tmp_path) == stored


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("CHAPTER four. THE OLD MAN IN CAMP", "chapter four the old man in camp"),
        ("TURN OFF THE TV, said the FBI", "turn off the t. v. said the f. b. i."),
        ("A NASA API in the US", "a nasa a. p. i. in the u. s."),
    ],
)
def test_words_in_capitals_are_spelt_only_where_they_are_abbreviations(written, plain):
    words = scored_words([Written(text, 0, 9, True) for text in written.split()], Segment("s", "m", "a", 0, 9, ""))
    assert " ".join(word.text for word in words) == plain and " ".join(w.written for w in words if w.written) == written

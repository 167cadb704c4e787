"""The k2 decoder, with the k2 of $K2_PYTHON, against the built-in search and against trying every path."""

import gzip
import os
import subprocess
from pathlib import Path

import kaldialign
import numpy as np
import pytest
from toy_ctc import ToyCtc, lang_of, segments_of, store

from farfield.decode.hypotheses import read_hypotheses, read_summary
from farfield.decode.k2_decode import LATTICES, NBEST, NBEST_VERSION, WORDS
from farfield.decode.k2_lattice import Lattice, best_sentences, oracle_errors
from farfield.decode.k2_search import check_k2
from farfield.decode.k2_settings import K2Settings
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.decode.tuning import count_word_errors
from farfield.errors import InputError
from farfield.files import read_record
from farfield.lang.arpa import read_arpa
from farfield.lang.folder import ARPA
from farfield.lang.ngram import join_sentences, predictions
from farfield.lang.settings import LangSettings
from farfield.lang.subwords import Units
from farfield.neural.emissions import Emissions

needs_k2 = pytest.mark.skipif(not os.environ.get("K2_PYTHON"), reason="K2_PYTHON is not set; see tests/install_k2.sh")
WIDE = DecodeSettings(beam=40, max_active=100_000, lm_weight=0.8, insertion_penalty=0.7)


def texts_of(decode_dir):
    return {name: [word.text for word in words or ()] for name, words in read_hypotheses(decode_dir).items()}


@pytest.fixture(scope="module", params=["letters", "pieces"])
def decoded(request, tmp_path_factory):
    toy = ToyCtc(tmp_path_factory.mktemp("k2"), request.param, noise=2.8)
    return toy, toy.decode("k2", WIDE, K2Settings(nbest=5, batch_frames=200, keep_lattices=True))


@needs_k2
def test_best_paths_match_the_built_in_search(decoded):
    toy, k2 = decoded
    assert read_hypotheses(k2) == read_hypotheses(toy.decode("hlg", WIDE))
    segments, summary = Emissions(toy.test).segments, read_summary(k2)
    errors = count_word_errors((segment.words for segment in segments), texts_of(k2).values())
    assert summary["first_pass_wer"] == round(100 * errors / sum(len(segment.words) for segment in segments), 2)
    assert 0 < summary["lattice_oracle_wer"] < summary["nbest_oracle_wer"] < summary["first_pass_wer"]


@needs_k2
def test_kaldi_reads_the_same_best_paths_from_the_lattices(decoded, peer_program):
    _, k2 = decoded
    program, archive = peer_program("lattice-add-penalty"), gzip.decompress((k2 / LATTICES).read_bytes())
    for command in (
        [program, f"--word-ins-penalty={WIDE.insertion_penalty}", "ark:-", "ark:-"],
        [peer_program("lattice-best-path"), f"--acoustic-scale={1 / WIDE.lm_weight}", "ark:-", "ark,t:-"],
    ):
        archive = subprocess.run(command, input=archive, check=True, capture_output=True).stdout
    words = dict(line.split()[::-1] for line in (k2 / WORDS).read_text().splitlines())
    found = {name: [words[i] for i in ids] for name, *ids in map(str.split, archive.decode().splitlines())}
    assert found == dict(list(texts_of(k2).items())[:-1])


@needs_k2
def test_rescoring_uses_the_larger_model_and_tunes_in_one_process(tmp_path, monkeypatch):
    """Other draws of 400 sentences gain 7 to 11 points, and come within 1.5 of a search with the larger model."""
    toy, started, popen = ToyCtc(tmp_path, "pieces", noise=2.8, test_sentences=400), [], subprocess.Popen
    small = lang_of(tmp_path / "unigram", toy.train, order=1)
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **options: started.append(args) or popen(*args, **options))
    out = toy.decode("k2", k2=K2Settings(rescoring_arpa=toy.lang / ARPA), lang=small, graph=toy.graph_of(small))
    assert len(started) == 1
    said, summary = [segment.words for segment in Emissions(toy.test).segments], read_summary(out)
    rescored, searched = (
        100 * count_word_errors(said, texts_of(one).values()) / sum(map(len, said)) for one in (out, toy.decode("hlg"))
    )
    assert rescored < min(summary["first_pass_wer"] - 5, searched + 2.5)
    names, model = read_arpa(toy.lang / ARPA)
    for name, entries in read_record(out / NBEST, NBEST_VERSION)["segments"].items():
        assert entries[0]["text"].split() == texts_of(out)[name]
        text = join_sentences([map(names.index, entries[-1]["text"].split())])
        assert entries[-1]["lm"] == pytest.approx(-np.log(model.score(predictions(text, 3))).sum(), abs=0.01)


@needs_k2
@pytest.mark.slow
def test_best_paths_match_on_real_speech(real_data, tmp_path):
    import soundfile
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    name, speech = "facebook/wav2vec2-base-960h", real_data / "librispeech" / "dev-clean"
    try:
        processor, model = AutoProcessor.from_pretrained(name), AutoModelForCTC.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    lines = [line for path in sorted(speech.rglob("*.trans.txt")) for line in path.read_text().splitlines()]
    texts = {line.split()[0]: line.split(" ", 1)[1].lower() for line in lines}
    paths = [path for path in sorted(speech.rglob("*.opus")) if 6 < len(texts[path.stem].split()) < 10][::7][:4]
    assert len(paths) == 4
    rng, outputs = np.random.default_rng(0), []
    for path in paths:
        audio = soundfile.read(path)[0]
        audio += 0.5 * audio.std() * rng.normal(size=len(audio))  # so that there is something to decide
        with torch.inference_mode():
            logits = model(**processor(audio, sampling_rate=16_000, return_tensors="pt")).logits[0]
        outputs.append(logits.log_softmax(1).numpy())
    toy, said = ToyCtc(tmp_path, "letters"), [texts[path.stem] for path in paths]
    units = Units.of_tokenizer(processor.tokenizer, model.config.vocab_size, model.config.pad_token_id)
    toy.test = store(tmp_path / "real", units, segments_of("real", said), outputs)
    toy.lang = lang_of(tmp_path / "real_lang", [*list(texts.values())[:200], *" ".join(said).split()])
    toy.graph = toy.graph_of(toy.lang)
    k2, hlg, greedy = (toy.decode(decoder, WIDE, dev=None) for decoder in ("k2", "hlg", "greedy"))
    assert read_hypotheses(k2) == read_hypotheses(hlg)
    errors = [count_word_errors(map(str.split, said), texts_of(one).values()) for one in (k2, greedy)]
    assert errors[0] < errors[1]


def all_paths(lattice, state=0):
    if state == lattice.target.max():
        yield []
    for arc in np.flatnonzero(lattice.source == state):
        yield from ([arc, *rest] for rest in all_paths(lattice, lattice.target[arc]))


@pytest.mark.parametrize("seed", range(10))
def test_lists_and_oracles_are_those_of_all_paths(seed):
    rng, weights = np.random.default_rng(seed), Weights(0.7, 0.4)
    source = np.repeat(np.arange(7, dtype="i4"), 3)
    target = np.minimum(source + rng.integers(1, 3, 21, "i4"), 7)
    lattice = Lattice(source, target, 0 * source, rng.integers(0, 3, 21, "i4"), *rng.random((2, 21), "f4"))
    best = {}
    for path in all_paths(lattice):
        words = tuple(filter(None, lattice.word[path].tolist()))
        cost = lattice.lm[path].sum() + lattice.acoustic[path].sum() / 0.7 + 0.4 * len(words)
        best[words] = min(best.get(words, np.inf), cost)
    found = best_sentences(lattice, weights, 6)
    assert [tuple(one.words) for one in found] == sorted(best, key=best.get)[:6]
    assert [one.cost(weights) for one in found] == pytest.approx(sorted(best.values())[:6], abs=1e-4)
    reference = rng.integers(1, 4, rng.integers(1, 9)).tolist()
    assert oracle_errors(lattice, reference) == min(kaldialign.edit_distance(reference, one)["total"] for one in best)


def test_a_missing_k2_is_explained(tmp_path, monkeypatch):
    toy, python = ToyCtc(tmp_path, "letters"), tmp_path / "python"
    monkeypatch.setenv("K2_PYTHON", str(python))
    for cause in ("No such file", "No module named k2"):
        for attempt in (lambda: check_k2(K2Settings()), lambda: toy.decode("k2")):
            with pytest.raises(InputError, match=f"(?s){cause}.*pip install k2.*K2_PYTHON"):
                attempt()
        python.write_text("#!/bin/sh\necho 'ModuleNotFoundError: No module named k2' >&2; exit 1\n")
        python.chmod(0o755)


def test_a_higher_order_is_estimated_from_the_same_texts():
    k2, texts = K2Settings(rescoring_order=4), (Path("more.txt"),)
    assert k2.rescoring_lang(LangSettings()) == LangSettings(order=4, pruning=0)
    assert k2.rescoring_lang(LangSettings(extra_texts=texts)) == LangSettings(order=4, extra_texts=texts)
    with pytest.raises(InputError, match="give 'rescoring_arpa'"):
        k2.rescoring_lang(LangSettings(arpa=Path("own.arpa")))

"""Making a lang folder from a set's transcripts."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np

from farfield.corpus.manifests import read_segments
from farfield.errors import InputError
from farfield.files import write_record
from farfield.lang.arpa import read_arpa, write_arpa
from farfield.lang.dictionary import Pronunciations
from farfield.lang.estimate import interpolate, kneser_ney, prune, tune_weights
from farfield.lang.folder import ARPA, FORMAT_VERSION, SUMMARY, Lang, oov_rate
from farfield.lang.graphemes import is_english, letters, spell_out
from farfield.lang.lexicon import pronounce, read_lexicon
from farfield.lang.ngram import MARKERS, UNKNOWN, Ids, NgramModel, join_sentences, predictions
from farfield.lang.phone_graph import SPECIAL_PHONES
from farfield.lang.settings import LangSettings
from farfield.lang.text import Spelling, fold, stream_fields

logger = logging.getLogger(__name__)

MAX_PHONES = 256  # a table of triphones grows with the cube of their number
Sentences = Iterable[list[str]]
Pronouncer = Callable[[Iterable[str]], Pronunciations]


def _user_pronouncer(path: Path) -> Pronouncer:
    """Looks words up in a user's lexicon. Its entries for silence and noise, such as `!SIL sil`, are not words."""
    entries = {}
    for word, variants in read_lexicon(path).items():
        renamed = [tuple(p.upper() if p.upper() in SPECIAL_PHONES else p for p in variant) for variant in variants]
        if spoken := [variant for variant in renamed if set(variant) - set(SPECIAL_PHONES)]:
            entries[word] = spoken
    for reserved in (*MARKERS, "<eps>"):
        entries.pop(reserved, None)
    return lambda words: {word: entries[fold(word)] for word in words if fold(word) in entries}


def _pronouncer(settings: LangSettings, train_words: set[str]) -> Pronouncer:
    if settings.lexicon:
        return _user_pronouncer(settings.lexicon)
    if settings.units == "english" or (settings.units == "auto" and is_english(train_words)):
        return pronounce
    if settings.units == "auto":
        logger.warning("the transcripts are not English and there is no lexicon, so letters are the units")
    return partial(spell_out, alphabet={letter for word in train_words for letter in letters(word)})


def _read_prose(path: Path, spelling: Spelling) -> Iterator[list[str]]:
    spell = cache(spelling.of_prose)
    empty = True
    for _, tokens in stream_fields(path):
        if words := [word for word in map(spell, tokens) if word and word not in MARKERS[:UNKNOWN]]:
            empty = False
            yield words
    if empty:
        raise InputError(f"{path}: has no words")


def _held_out(dev: Sentences, words: Sequence[str], vocabulary: Iterable[str], order: int) -> Ids:
    """The dev text's predictions. A word outside the vocabulary is not predicted, and is <unk> in later histories."""
    known = set(vocabulary)
    ids = {word: i for i, word in enumerate(words) if word in known}
    grams = predictions(join_sentences([ids.get(word, UNKNOWN) for word in sentence] for sentence in dev), order)
    return grams[grams[:, -1] != UNKNOWN]


def _estimate(
    sources: Sequence[Sentences], dev: Sentences, pronouncer: Pronouncer, settings: LangSettings
) -> tuple[list[str], NgramModel, list[float]]:
    """The vocabulary, the model, and each source's weight in it."""
    ids = defaultdict(count(len(MARKERS)).__next__, dict.fromkeys(MARKERS, UNKNOWN))
    texts = [join_sentences([ids[word] for word in sentence] for sentence in source) for source in sources]
    # Each source has the same say in the vocabulary, so a large one cannot crowd out the transcripts' words.
    frequency = np.sum([np.bincount(text, minlength=len(ids)) / len(text) for text in texts], axis=0).tolist()
    ranked = sorted(ids, key=lambda word: (-frequency[ids[word]], word))
    chosen: list[str] = []
    for start in range(0, len(ranked), step := max(settings.vocabulary_size, 1000)):
        if len(chosen) < settings.vocabulary_size:
            pronounced = pronouncer(ranked[start : start + step])
            chosen += [word for word in ranked[start : start + step] if word in pronounced]
    words = [*MARKERS, *sorted(chosen[: settings.vocabulary_size])]
    renumbered = np.full(len(ids), UNKNOWN)
    renumbered[[*range(len(MARKERS)), *map(ids.__getitem__, words[len(MARKERS) :])]] = np.arange(len(words))

    models = [kneser_ney(renumbered[text], len(words), settings.order) for text in texts]
    if len(models) == 1:
        return words, models[0], [1.0]
    held_out = _held_out(dev, words, words[len(MARKERS) :], settings.order)
    weights = tune_weights(np.array([model.score(held_out) for model in models]))
    return words, interpolate(models, weights), weights.tolist()


def make_lang(train: Path, dev: Path, settings: LangSettings, out_dir: Path) -> None:
    """Write a lang folder from two supervision manifests. `dev` tunes the weights and gives the perplexity, no more."""
    dev_segments = read_segments(dev)
    train_text = [segment.words for segment in read_segments(train) if segment.words]
    dev_text = [segment.words for segment in dev_segments if segment.words]
    if not train_text:
        raise InputError(f"{train}: no segment has any words")
    if settings.extra_texts and not dev_text:
        raise InputError(f"{dev}: no segment has any words, so the weights of extra_texts cannot be tuned")
    train_words = {word for sentence in train_text for word in sentence}
    spelling = Spelling(train_words)
    pronouncer = _pronouncer(settings, train_words)
    lexicon = pronouncer(train_words)
    unpronounced = sum(word not in lexicon for sentence in train_text for word in sentence) / sum(map(len, train_text))
    if unpronounced > 0.5:
        raise InputError(
            f"{train}: {unpronounced:.0%} of its words, such as '{min(train_words - set(lexicon))}', have no "
            f"pronunciation in {settings.lexicon or 'English'}; set 'lexicon' to one that covers them"
        )

    weights: list[float] = []
    if settings.arpa:
        words, model = read_arpa(settings.arpa, spelling)
    else:
        sources = [train_text, *(_read_prose(path, spelling) for path in settings.extra_texts)]
        words, model, weights = _estimate(sources, dev_text, pronouncer, settings)
    if settings.pruning_threshold:
        model = prune(model, settings.pruning_threshold)
    lexicon = dict(sorted((lexicon | pronouncer(set(words) - train_words)).items()))
    vocabulary = set(words) & set(lexicon)
    if not vocabulary:
        raise InputError(f"{settings.arpa}: none of its words has a pronunciation")

    used = {phone for variants in lexicon.values() for variant in variants for phone in variant}
    phones = [*SPECIAL_PHONES, *sorted(used - set(SPECIAL_PHONES))]
    if len(phones) > MAX_PHONES:
        raise InputError(
            f"{settings.lexicon or train}: gives {len(phones):,} different phones or letters, and the limit is "
            f"{MAX_PHONES}; set 'lexicon' to one with fewer phones"
        )
    phone_ids = {phone: i for i, phone in enumerate(phones)}
    pronunciations = {word: [tuple(phone_ids[p] for p in variant) for variant in lexicon[word]] for word in lexicon}
    lang = Lang(out_dir, phones, ["<eps>", *lexicon], pronunciations, vocabulary)
    lang.save()
    write_arpa(out_dir / ARPA, words, model)

    probabilities = np.maximum(model.score(_held_out(dev_text, words, vocabulary, model.order)), 1e-99)
    perplexity = round(float(np.exp(-np.log(probabilities).mean())), 3) if dev_text else None
    summary = {
        "lm": settings.label,
        "vocabulary": len(vocabulary),
        "ngrams": [len(level.keys) for level in model.levels],
        "weights": [round(weight, 6) for weight in weights],
        "dev_perplexity": perplexity,
        "dev_oov_rate": oov_rate(lang, dev_segments),
        "train_unpronounced_rate": unpronounced,
        "lm_words_unpronounced": len(words) - len(MARKERS) - len(vocabulary),
    }
    write_record(out_dir / SUMMARY, FORMAT_VERSION, summary)
    logger.info(", ".join(f"{name} {value}" for name, value in summary.items()))

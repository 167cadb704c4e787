"""Recorded, transcribed speech in LibriSpeech's layout or a Kaldi data folder."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import AUDIO_ENDINGS, inspect_file
from farfield.corpus.own import kaldi
from farfield.corpus.own.checks import END_TOLERANCE
from farfield.corpus.tables import Problems, read_table
from farfield.errors import InputError
from farfield.lang.dictionary import cmu_dictionary
from farfield.simulate.records import AudioSpan, Utterance
from farfield.simulate.speech import Spoken, audible_span, trim

log = logging.getLogger(__name__)

MAX_SECONDS = 300


@dataclass(frozen=True)
class Reading:
    id: str
    speaker: str
    words: list[str]
    path: Path
    start: float = 0.0
    end: float | None = None
    column: int = 0
    held_out: bool = False  # in one of LibriSpeech's dev or test folders


def _librispeech(transcripts: list[Path]) -> Iterator[Reading]:
    for transcript in transcripts:
        chapter = transcript.parent
        audio = {path.stem: path for path in sorted(chapter.iterdir()) if path.suffix.lower() in AUDIO_ENDINGS}
        held_out = chapter.parent.parent.name.startswith(("dev-", "test-"))
        table = read_table(transcript, "utterance words", problems := Problems())
        problems.refuse()
        for name, (place, text) in table.items():
            if name not in audio:
                raise InputError(f"{place}: there is no {name}.flac or other audio of that name beside it")
            yield Reading(name, name.split("-")[0], "".join(text or ()).split(), audio[name], held_out=held_out)


def _kaldi(folder: Path) -> tuple[list[Path], list[Reading]]:
    listing = kaldi.read(folder)
    listing.problems.refuse()
    entries = []
    for one in listing.entries:
        file = min(listing.arrays[one.meeting], key=lambda file: file.channels)
        if file.path in listing.conversions:
            raise InputError(f"{file.where}: speech to simulate from must be one channel of a file, as it is")
        column = file.columns[0] if file.columns else 0
        entries.append(Reading(one.id, one.speaker, one.text.split(), file.path, one.start, one.end, column))
    return listing.texts, entries


def _survey(folder: Path) -> tuple[list[Path], list[Reading]]:
    """The text files that describe the speech, and its utterances."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of speech")
    folder = folder.resolve()
    if (folder / "wav.scp").exists():
        return _kaldi(folder)
    transcripts = sorted(path for depth in range(5) for path in folder.glob("*/" * depth + "[!.]*.trans.txt"))
    if not transcripts:
        raise InputError(f"{folder}: has neither LibriSpeech's *.trans.txt files nor Kaldi's wav.scp, text and utt2spk")
    return transcripts, list(_librispeech(transcripts))


def speech_files(folder: Path) -> list[Path]:
    texts, entries = _survey(folder)
    return texts + sorted({entry.path for entry in entries})


def read_speech(folder: Path) -> tuple[dict[str, list[Utterance]], set[str]]:
    """Each speaker's utterances, and the speakers whom the corpus holds out."""
    entries = sorted(_survey(folder)[1], key=lambda entry: (entry.speaker, entry.id))
    inspect, dictionary = cache(inspect_file), cmu_dictionary()
    speakers: dict[str, list[Utterance]] = {}
    seen: dict[str, Path] = {}
    for entry in entries:
        if seen.setdefault(entry.id, entry.path) != entry.path:
            raise InputError(f"{entry.path}: utterance {entry.id} is also {seen[entry.id]}; each may be used only once")
        words = [word.lower() for word in entry.words if word[0] not in "<[" and any(map(str.isalnum, word))]
        if not words:
            continue
        length = inspect(entry.path).num_samples / SAMPLE_RATE
        end = length if entry.end is None else entry.end
        if entry.column >= inspect(entry.path).num_channels:
            raise InputError(f"{entry.path}: has no channel {entry.column + 1}, which {entry.id} is in")
        if entry.start >= length or end > length + END_TOLERANCE:
            raise InputError(f"{entry.path}: lasts {length:.2f} s, but {entry.id} is at {entry.start:g}-{end:g} s")
        excerpt = AudioSpan(path=entry.path, start=entry.start, end=min(end, length), column=entry.column)
        if not 0.01 <= (seconds := excerpt.end - excerpt.start) <= MAX_SECONDS:
            raise InputError(f"{entry.path}: {entry.id} lasts {seconds:g} s; an utterance has 0.01 to {MAX_SECONDS} s")
        counts = [len(dictionary[word][0]) if word in dictionary else len(word) for word in words]
        utterance = Utterance(tokens=[*words, "."], phone_counts=(*counts, 0), seconds=seconds, excerpt=excerpt)
        speakers.setdefault(entry.speaker, []).append(utterance)
    if wordless := len(entries) - sum(map(len, speakers.values())):
        log.warning("%s: left out %d utterances that have no words", folder, wordless)
    return speakers, {entry.speaker for entry in entries if entry.held_out}


def read_utterance(utterance: Utterance) -> Spoken:
    """The audio, with the audible time shared out among the words by their number of phones."""
    excerpt = utterance.excerpt
    assert excerpt
    samples = inspect_file(excerpt.path).read(to_samples(excerpt.start), to_samples(excerpt.end))[excerpt.column]
    if np.ptp(samples) == 0:
        raise InputError(f"{excerpt.path}: silent from {excerpt.start:g} to {excerpt.end:g} s, where it has words")
    samples = samples - samples.mean()
    start, end = audible_span(samples)
    edges = start + (end - start) * np.cumsum([0, *utterance.phone_counts]) / sum(utterance.phone_counts)
    return trim(samples, np.stack([edges[:-1], edges[1:]], axis=1))

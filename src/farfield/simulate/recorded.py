"""Recorded, transcribed speech in LibriSpeech's layout or a Kaldi data folder."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import inspect_file
from farfield.errors import InputError
from farfield.files import read_fields, read_text
from farfield.lang.dictionary import cmu_dictionary
from farfield.simulate.records import Excerpt, Utterance
from farfield.simulate.speech import Spoken, audible_span, trim

log = logging.getLogger(__name__)

MAX_SECONDS = 300
_AUDIO_ENDINGS = (".flac", ".wav", ".opus", ".ogg", ".mp3")
_KALDI_FILES = ("wav.scp", "text", "utt2spk", "segments")
_END_TOLERANCE = 0.5  # seconds that a segment may run past its audio, as in Kaldi

Table = dict[str, tuple[str, list[str]]]  # for each id, its place as file:line, and its fields


@dataclass(frozen=True)
class Entry:
    id: str
    speaker: str
    words: list[str]
    path: Path
    start: float = 0.0
    end: float | None = None
    held_out: bool = False  # in one of LibriSpeech's dev or test folders


def _read_table(path: Path, columns: str = "") -> Table:
    table: Table = {}
    for number, (key, *fields) in read_fields(path):
        if columns and len(fields) + 1 != len(columns.split()):
            raise InputError(f"{path}:{number}: expected '{columns}'")
        if key in table:
            raise InputError(f"{path}:{number}: {key} is listed twice")
        table[key] = f"{path}:{number}", fields
    return table


def _librispeech(transcripts: list[Path]) -> Iterator[Entry]:
    for transcript in transcripts:
        chapter = transcript.parent
        audio = {path.stem: path for path in sorted(chapter.iterdir()) if path.suffix.lower() in _AUDIO_ENDINGS}
        held_out = chapter.parent.parent.name.startswith(("dev-", "test-"))
        for name, (place, words) in _read_table(transcript).items():
            if name not in audio:
                raise InputError(f"{place}: there is no {name}.flac (or {', '.join(_AUDIO_ENDINGS[1:])}) beside it")
            yield Entry(name, name.split("-")[0], words, audio[name], held_out=held_out)


def _kaldi(folder: Path) -> Iterator[Entry]:
    def look_up(table: Table, key: str, file: str, place: str) -> tuple[str, list[str]]:
        if key not in table:
            raise InputError(f"{place}: {key} is not in {folder / file}")
        return table[key]

    recordings = _read_table(folder / "wav.scp")
    lines = read_text(folder / "wav.scp").split("\n")
    speakers = _read_table(folder / "utt2spk", "utterance speaker")
    has_segments = (folder / "segments").exists()
    segments = _read_table(folder / "segments", "utterance recording start end") if has_segments else {}
    for name, (place, words) in _read_table(folder / "text").items():
        speaker = look_up(speakers, name, "utt2spk", place)[1][0]
        recording, start, end = name, 0.0, -1.0
        if has_segments:
            place, (recording, *times) = look_up(segments, name, "segments", place)
            try:
                start, end = map(float, times)
            except ValueError:
                start = -1
            if not (0 <= start < end < np.inf or (0 <= start < np.inf and end == -1)):
                raise InputError(f"{place}: expected a start and a later end in seconds, not '{' '.join(times)}'")
        place, _ = look_up(recordings, recording, "wav.scp", place)
        written = lines[int(place.rpartition(":")[2]) - 1].strip().removeprefix(recording).strip()
        if written.endswith("|"):
            raise InputError(f"{place}: is a command, and commands are never run; give the audio file's path")
        # Kaldi reads a relative path from the recipe's folder; a folder that travels has it beside wav.scp.
        found = [path for path in (Path(written), folder / written) if path.is_file()]
        if not found:
            raise InputError(f"{place}: no such file '{written}'")
        yield Entry(name, speaker, words, found[0].resolve(), start, None if end == -1 else end)


def _survey(folder: Path) -> tuple[list[Path], list[Entry]]:
    """The text files that describe the speech, and its utterances."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of speech")
    folder = folder.resolve()
    if (folder / "wav.scp").exists():
        return [folder / name for name in _KALDI_FILES if (folder / name).exists()], list(_kaldi(folder))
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
        if entry.start >= length or end > length + _END_TOLERANCE:
            raise InputError(f"{entry.path}: lasts {length:.2f} s, but {entry.id} is at {entry.start:g}-{end:g} s")
        excerpt = Excerpt(path=entry.path, start=entry.start, end=min(end, length))
        if not 0.01 <= (seconds := excerpt.end - excerpt.start) <= MAX_SECONDS:
            raise InputError(f"{entry.path}: {entry.id} lasts {seconds:g} s; an utterance has 0.01 to {MAX_SECONDS} s")
        counts = [len(dictionary[word][0]) if word in dictionary else len(word) for word in words]
        utterance = Utterance(tokens=[*words, "."], phone_counts=(*counts, 0), seconds=seconds, excerpt=excerpt)
        speakers.setdefault(entry.speaker, []).append(utterance)
    if wordless := len(entries) - sum(map(len, speakers.values())):
        log.warning("%s: left out %d utterances that have no words", folder, wordless)
    return speakers, {entry.speaker for entry in entries if entry.held_out}


def read_utterance(utterance: Utterance) -> Spoken:
    """The audio's first channel, with the audible time shared out among the words by their number of phones."""
    excerpt = utterance.excerpt
    assert excerpt
    samples = inspect_file(excerpt.path).read(to_samples(excerpt.start), to_samples(excerpt.end))[0]
    if np.ptp(samples) == 0:
        raise InputError(f"{excerpt.path}: silent from {excerpt.start:g} to {excerpt.end:g} s, where it has words")
    samples = samples - samples.mean()
    start, end = audible_span(samples)
    edges = start + (end - start) * np.cumsum([0, *utterance.phone_counts]) / sum(utterance.phone_counts)
    return trim(samples, np.stack([edges[:-1], edges[1:]], axis=1))

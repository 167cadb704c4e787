"""Meetings whose phones are chords, which a monophone model learns in a second, in each form that `--corpus` takes."""

import zlib

import numpy as np
import soundfile
from small_ami import say, write_annotations

from farfield.corpus.own.checks import read_corpus

ENGLISH = ["red", "blue", "green", "button", "screen", "cheap", "fast", "remote"]
RATE, WORD_SAMPLES, SECONDS = 16_000, 8_000, 40


def chords(word):
    """A chord for each letter."""
    letters = np.array([zlib.crc32(letter.encode()) for letter in word])
    at = letters[np.arange(WORD_SAMPLES) * len(word) // WORD_SAMPLES]
    times = np.arange(WORD_SAMPLES) / RATE
    return sum(0.05 * np.sin(2 * np.pi * (low + at // low % low) * times) for low in (300, 1100, 2500))


def turns(rng, words):
    """(speaker, start, words) for three speakers. Every fifth turn begins in the last word of the one before."""
    start = 0.5
    for number in range(18):
        yield number % 3, start, list(map(str, rng.choice(words, 3)))
        start += 1.25 if number % 5 == 3 else 2.25


def record(rng, spoken, channels):
    """Each speaker's own sound [3, samples], and the array's [channels, samples]."""
    own = np.zeros((3, SECONDS * RATE))
    for speaker, start, words in spoken:
        sound = np.concatenate(list(map(chords, words)))
        own[speaker, round(start * RATE) :][: len(sound)] = sound
    array = np.stack([np.roll(own.sum(0), channel) for channel in range(channels)])
    return own + rng.normal(0, 0.002, own.shape), array + rng.normal(0, 0.03, array.shape)


def write_ami(folder):
    rng, meetings = np.random.default_rng(0), {}
    for meeting in ("ES9001a", "IS9002a", "TS9003a"):
        spoken = list(turns(rng, ENGLISH))
        meetings[meeting] = {
            agent: {
                "segments": [say(start, " ".join(words) + " .") for who, start, words in spoken if who == speaker],
                "movement": [(0, 19.9, "sit"), (19.9, SECONDS, "stand_screen")],
                "head": [(10, 30, "concord_signal")],
            }
            for speaker, agent in enumerate("ABC")
        }
        (audio := folder / meeting / "audio").mkdir(parents=True)
        headsets, array = record(rng, spoken, 8)
        for number, samples in enumerate(headsets):
            soundfile.write(audio / f"{meeting}.Headset-{number}.wav", samples, RATE)
        for number, samples in enumerate(array, start=1):
            # As in AMI, one file is stereo and one is longer than the rest.
            samples = np.pad(samples, (0, 12_000 * (number == 5)))
            soundfile.write(
                audio / f"{meeting}.Array1-0{number}.wav", np.stack([samples] * (1 + (number == 3)), 1), RATE
            )
    write_annotations(folder, meetings, SECONDS)
    return folder


def write_stm(folder, words, speakers, classes):
    """Four meetings with 4, 2, 3 and 16 microphones; the second has a file for each."""
    rng = np.random.default_rng(1)
    folder.mkdir(parents=True)
    for meeting, channels in (("monday", 4), ("tuesday", 2), ("réunion", 3), ("friday", 16)):
        spoken = list(turns(rng, words))
        array = record(rng, spoken, channels)[1]
        if meeting == "tuesday":
            for number, samples in enumerate(array, start=1):
                soundfile.write(folder / f"{meeting}.ch{number}.wav", samples, RATE)
        else:
            soundfile.write(folder / f"{meeting}.wav", array.T, RATE)
        lines = (
            f"{meeting} 1 {speakers[who]} {start} {start + 1.5} <{classes[who % 2]}> {' '.join(said).capitalize()}.\n"
            for who, start, said in spoken
        )
        (folder / f"{meeting}.stm").write_text("".join(lines), encoding="utf-8")
    return folder


def write_room(folder, turns_each=18):
    """Three recordings of six speakers, named after their parts. The last of four microphones is mostly noise."""
    rng = np.random.default_rng(2)
    folder.mkdir(parents=True)
    for meeting in ("train", "dev", "test"):
        spoken = list(turns(rng, ENGLISH))[:turns_each]
        array = record(rng, spoken, 4)[1][:, : round((spoken[-1][1] + 2) * RATE)]
        array[3] = 0.03 * array[3] + rng.normal(0, 0.05, array.shape[1])
        soundfile.write(folder / f"{meeting}.wav", array.T, RATE)
        lines = (
            f"{meeting} 1 {'ABCDEF'[n % 6]} {start} {start + 1.5} <{('sit', 'walk')[n // 6 % 2]}> {' '.join(said)}\n"
            for n, (_, start, said) in enumerate(spoken)
        )
        (folder / f"{meeting}.stm").write_text("".join(lines))
    return folder


def audio(path, channels=1, seconds=4, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros((seconds * rate, channels), np.int16), rate)
    return path


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def read(folder):
    corpus = read_corpus(folder)
    assert corpus.problems == []
    return corpus


def noise(path, channels=1, seconds=2, rate=16_000):
    """Each channel of each file is different."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    soundfile.write(path, rng.integers(-3000, 3000, (seconds * rate, channels), np.int16), rate)
    return path


def headset_files(corpus):
    """For each segment, the file and column of its speaker's headset."""
    places = (corpus.headsets[one.meeting].locations[one.headset] for one in corpus.segments)
    return [(path.stem, column) for path, column in places]

#!/usr/bin/env python3
"""`farfield transcribe` as a whole command, against its peers and against release 0.3.0.

    benchmarks/transcribe.py --data DIR --peers DIR --onnx-model DIR --whisper-model DIR --release PROGRAM [NAME...]

transcribe_clip     5 s of one channel, with the defaults on both sides, against the release
transcribe_talk     10 minutes of one channel with --no-diarize, against Parakeet in ONNX Runtime through onnx-asr
transcribe_minute   the same on one minute, against faster-whisper
transcribe_meeting  200 s of 8 channels from the audio alone, against the release with the true turns

The speech is LibriSpeech's dev-clean. Errors are counted under the whisper convention.
"""

import harness  # isort: skip
import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
from diarization_meetings import meeting, true_speech

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.corpus.manifests import Segment
from farfield.decode.written import scored_words
from farfield.frontend.rttm import format_rttm, named_segments
from farfield.neural.pretrained.writer import Written
from farfield.score.counting.alignment import count_errors
from farfield.score.counting.conventions import normalise
from farfield.score.counting.speakers import Speech, cp_errors

NAMES = ("transcribe_clip", "transcribe_talk", "transcribe_minute", "transcribe_meeting")
RELEASE = "farfield 0.3.0"
CONVENTION = "whisper"
TALK_SECONDS, MEETING_SECONDS = {"tiny": 20, "small": 600, "large": 3600}, {"tiny": 20, "small": 200, "large": 1400}


def chapters(data: Path) -> list[list[tuple[Path, str]]]:
    """Each talker's first chapter: its files, each with its text."""
    found = []
    for talker in sorted((data / "librispeech/dev-clean").iterdir()):
        listing = min(talker.glob("*/*.trans.txt"))
        lines = (line.split(maxsplit=1) for line in listing.read_text().splitlines())
        found.append([(next(listing.parent.glob(f"{name}.*")), text.lower()) for name, text in lines])
    return found


def write_talk(path: Path, data: Path, seconds: float) -> str:
    """The talkers read one after another, each for a like share of the time. Returns the text."""
    pieces, texts, talkers = [], [], chapters(data)
    for number, chapter in enumerate(talkers, 1):
        for file, text in chapter:
            if sum(map(len, pieces)) < to_samples(seconds * number / len(talkers)):
                pieces.append(soundfile.read(file, dtype="float32")[0])
                texts.append(text)
    soundfile.write(path, np.concatenate(pieces), SAMPLE_RATE)
    return " ".join(texts)


def transcribing(program: Path, audio: Path, more: Sequence[str | Path], options: argparse.Namespace) -> harness.Job:
    """A job whose result is the transcript's turns, each with its text."""
    out = audio.with_name("transcript.stm")
    # A PYTHONPATH that names this checkout would make the release run it too.
    clean = [] if program == harness.FARFIELD else ["env", "-u", "PYTHONPATH"]
    job = harness.command([*clean, program, "transcribe", *more, "-o", out, audio], threads=options.threads)

    def run() -> harness.Timing:
        out.unlink(missing_ok=True)
        timing = job()
        return harness.Timing(timing.wall_s, timing.cpu_s, timing.peak_mb, true_speech(out))

    return run


def warm_up(folder: Path, options: argparse.Namespace) -> None:
    """So that neither side is timed while it compiles kernels or converts its weights."""
    source = meeting(options.data, options.work_dir / "diarization", "dev", "seated", 0)
    soundfile.write(audio := folder / "warm.wav", soundfile.read(source, to_samples(4))[0], SAMPLE_RATE)
    (turns := folder / "warm.rttm").write_text(format_rttm(named_segments([("warm", 0, to_samples(4), "a")])))
    transcribing(harness.FARFIELD, audio, [], options)()
    if options.release and {"transcribe_clip", "transcribe_meeting"} & set(options.names):
        transcribing(options.release, audio, ["--rttm", turns], options)()


def wer(truth: str, heard: str) -> float:
    words = normalise(truth, CONVENTION)
    return 100 * sum(count_errors(words, normalise(heard, CONVENTION))) / len(words)


def text_of(timing: harness.Timing) -> str:
    return " ".join(text for *_, text in timing.result)


def plain(written: str) -> str:
    """A peer's text in the form that farfield scores its own."""
    words = scored_words([Written(text, 0, 0, english=True) for text in written.split()], Segment("", "", "", 0, 0, ""))
    return " ".join(word.text for word in words)


def clip(name: str, folder: Path, options: argparse.Namespace) -> harness.Row:
    utterances = (one for chapter in chapters(options.data) for one in chapter)
    file, truth = min(utterances, key=lambda one: abs(soundfile.info(one[0]).duration - 5))
    soundfile.write(audio := folder / "clip.wav", soundfile.read(file)[0], SAMPLE_RATE)
    peer = options.release and transcribing(options.release, audio, [], options)
    ours, theirs = harness.compare(transcribing(harness.FARFIELD, audio, [], options), peer, options.repeats)
    figures = {"wer": wer(truth, text_of(ours))}
    if theirs:
        figures |= {"peer_wer": wer(truth, text_of(theirs)), "same_words": text_of(ours) == text_of(theirs)}
    note = f"{soundfile.info(audio).duration:.1f} s" + ("" if theirs else "; needs --release")
    return harness.Row(name, RELEASE, ours, theirs, figures, note)


def talk(name: str, folder: Path, options: argparse.Namespace) -> harness.Row:
    if name == "transcribe_talk":
        peer_name, model, flag, seconds = "onnx-asr", options.onnx_model, "--onnx-model", TALK_SECONDS[options.size]
    else:
        peer_name, model, flag, seconds = "faster-whisper", options.whisper_model, "--whisper-model", 55
    truth = write_talk(audio := folder / "talk.wav", options.data, min(seconds, TALK_SECONDS[options.size]))
    absent = harness.missing(peer_name.replace("-", "_")) + ("" if model else f"; needs {flag}")
    script = Path(__file__).with_name("transcribe_peers.py")
    command = [sys.executable, script, peer_name, model, audio, options.threads, *options.peers]
    peer = None if absent else harness.command(command, threads=options.threads)
    own = transcribing(harness.FARFIELD, audio, ["--no-diarize"], options)
    ours, theirs = harness.compare(own, peer, options.repeats)
    figures = {"wer": wer(truth, text_of(ours))} | ({"peer_wer": wer(truth, plain(theirs.result))} if theirs else {})
    note = f"{soundfile.info(audio).duration:.0f} s, {len(truth.split())} words{absent}"
    return harness.Row(name, peer_name, ours, theirs, figures, note)


def cp_wer(truth: list[tuple[str, float, float, str]], timing: harness.Timing) -> float:
    said, written = (
        [Speech(*turn, normalise(text, CONVENTION)) for *turn, text in lines] for lines in (truth, timing.result)
    )
    return 100 * cp_errors(said, written) / sum(len(turn.words) for turn in said)


def whole_meeting(name: str, folder: Path, options: argparse.Namespace) -> harness.Row:
    source = meeting(
        options.data, options.work_dir / "diarization", "dev", "seated" if options.size == "tiny" else "long", 0
    )
    turns, end = true_speech(source), MEETING_SECONDS[options.size]
    while running := [last for _, first, last, _ in turns if first < end < last]:
        end = max(running)
    truth = [turn for turn in turns if turn[1] < end]
    soundfile.write(audio := folder / "meeting.wav", soundfile.read(source, to_samples(end))[0], SAMPLE_RATE)
    spans = (("meeting", to_samples(first), to_samples(last), who) for who, first, last, _ in truth)
    (rttm := folder / "meeting.rttm").write_text(format_rttm(named_segments(spans)))
    peer = options.release and transcribing(options.release, audio, ["--rttm", rttm], options)
    ours, theirs = harness.compare(transcribing(harness.FARFIELD, audio, [], options), peer, options.repeats)
    figures = {"cpwer": cp_wer(truth, ours)} | ({"peer_cpwer": cp_wer(truth, theirs)} if theirs else {})
    words, talkers = sum(len(text.split()) for *_, text in truth), len({who for who, *_ in truth})
    note = f"{end:.0f} s, {talkers} talkers, {words} words" + ("" if theirs else "; needs --release")
    return harness.Row(name, f"{RELEASE}, given the turns", ours, theirs, figures, note)


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    if not options.data:
        yield from (harness.Row(name, "", note="needs --data") for name in options.names)
        return
    (folder := options.work_dir / "transcribe").mkdir(parents=True, exist_ok=True)
    warm_up(folder, options)
    for name, row in zip(NAMES, (clip, talk, talk, whole_meeting), strict=True):
        if name in options.names:
            yield row(name, folder, options)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", choices=NAMES, metavar="NAME")
    parser.add_argument("--onnx-model", type=Path, help="a folder of parakeet-tdt-0.6b-v3 in int8, for onnx-asr")
    parser.add_argument("--whisper-model", type=Path, help="a folder of large-v3-turbo, for faster-whisper")
    parser.add_argument("--release", type=Path, help="the `farfield` program of release 0.3.0")
    options = harness.parse(parser)
    options.names = options.names or NAMES
    harness.report(rows(options), options)

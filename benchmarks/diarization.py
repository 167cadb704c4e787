#!/usr/bin/env python3
"""Who said what from the recording alone: speakers counted, DER and cpWER on four kinds of meetings, and the peer.

    benchmarks/diarization.py --data DIR --peers DIR [--rows turns peer words restless long]

`turns` runs `farfield diarize`, and `peer` also fgnt/spatiospectral_diarization, in turn with it. `words` runs
`farfield transcribe` with the turns that were found and with the true ones. `restless` diarises meetings of ten minutes
whose talkers both sit and stand, with all channels and with one. `long` diarises two hours, and their first quarter of
an hour. Each runs once, whatever `--repeats` says. DER has no collar, and counts overlap.
"""

import harness  # isort: skip
import argparse
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import diarization_peer
import numpy as np
import soundfile
from diarization_meetings import KINDS, PARTS, Turn, error_rates, meeting, read_turns, true_speech

from farfield import Diarizer, Transcriber
from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.signal import Signal
from farfield.diarize.method import DiarizationMethod, SpeakerCount
from farfield.frontend.block import Context
from farfield.frontend.rttm import format_rttm, named_segments
from farfield.score.counting.conventions import normalise
from farfield.score.counting.speakers import Speech, cp_errors

ROWS = ("turns", "peer", "words", "restless", "long")
PEER = "spatiospectral_diarization"
CONVENTION = "whisper"
QUARTER_HOUR = 900
RESTLESS_MEETINGS = 4


class AlreadyFound(DiarizationMethod):
    """Hands `transcribe` the diariser's turns, which it would otherwise find a second time."""

    turns: list[Turn]

    def find_turns(self, audio: Signal, context: Context, speakers: SpeakerCount) -> list[tuple[str, int, int]]:
        return [(speaker, to_samples(start), to_samples(end)) for speaker, start, end in self.turns]


def our_turns(path: Path) -> list[Turn]:
    return [(turn.speaker, turn.start, turn.end) for turn in Diarizer(device="cpu")(path)]


@cache
def transcriber(frontend: str | None) -> tuple[Transcriber, AlreadyFound]:
    """With its model loaded, and the method whose turns it takes."""
    method = AlreadyFound(turns=[])
    loaded = Transcriber(frontend=frontend, diarizer=method, device="cpu")
    loaded.load()
    return loaded, method


def transcribed(
    path: Path, found: Sequence[Turn] | None, frontend: str | None
) -> list[tuple[str | None, float, float, str]]:
    """With the true turns, unless some were `found`."""
    transcribe, method = transcriber(frontend)
    method.turns[:] = found or []
    transcript = transcribe(path, turns=path.with_suffix(".rttm") if found is None else None)
    return [(line.speaker, line.start, line.end, line.plain) for line in transcript.segments]


def timed(path: Path, side: str, call: Callable[[Path], Any], options: argparse.Namespace) -> harness.Timing:
    """One side's result on one meeting, which is kept beside it for `--reuse`."""
    kept = path.with_name(f"{side}.{options.frontend}.json" if "words" in side and options.frontend else f"{side}.json")
    if side not in options.reuse or not kept.exists():
        kept.write_text(json.dumps(vars(harness.function(partial(call, path))())))
    return harness.Timing(**json.loads(kept.read_text()))


def summed(timings: Sequence[harness.Timing]) -> harness.Timing | None:
    return harness.total(timings) if timings else None


def cp_wer(paths: Sequence[Path], transcripts: Sequence[harness.Timing]) -> float:
    errors = words = 0
    for path, transcript in zip(paths, transcripts, strict=True):
        said, written = (
            [Speech(*turn, normalise(text, CONVENTION)) for *turn, text in lines]
            for lines in (true_speech(path), transcript.result)
        )
        errors += cp_errors(said, written)
        words += sum(len(turn.words) for turn in said)
    return 100 * errors / words


def rows_of(kind: str, paths: Sequence[Path], options: argparse.Namespace) -> Iterator[harness.Row]:
    absent = harness.missing(*diarization_peer.PACKAGES)
    ours, theirs = [], []
    for path in paths:
        ours.append(timed(path, "turns", our_turns, options))
        if "peer" in options.rows and not absent:
            theirs.append(timed(path, "peer", diarization_peer.diarize, options))
    figures = error_rates(paths, [one.result for one in ours])
    if theirs:
        figures |= {f"peer_{name}": value for name, value in error_rates(paths, [one.result for one in theirs]).items()}
    note = f"{len(paths)} meetings, {sum(soundfile.info(path).duration for path in paths):.0f} s"
    yield harness.Row(f"diarize {kind}", PEER, summed(ours), summed(theirs), figures, note + absent)
    if "words" in options.rows:
        transcriber(options.frontend)
        transcribe = partial(transcribed, frontend=options.frontend)
        given = [timed(path, "true_words", partial(transcribe, found=None), options) for path in paths]
        found = [
            timed(path, "words", partial(transcribe, found=turns.result), options)
            for path, turns in zip(paths, ours, strict=True)
        ]
        figures = {"cpwer": cp_wer(paths, found), "peer_cpwer": cp_wer(paths, given)}
        yield harness.Row(f"transcribe {kind}", "with true turns", summed(ours + found), summed(given), figures, note)


def names_kept(true: Sequence[Turn], found: Sequence[Turn]) -> int:
    """How many talkers have a name of their own that is their commonest in every quarter of an hour."""
    shared: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for talker, start, end in true:
        for name, first, last in found:
            if first < end and start < last:
                shared[talker, int(start // QUARTER_HOUR)][name] += min(end, last) - max(start, first)
    names = defaultdict(set)
    for (talker, _), seconds in shared.items():
        if seconds.total() > 10:
            names[talker].add(seconds.most_common(1)[0][0])
    return len({min(own) for own in names.values() if len(own) == 1})


def repeated(path: Path, seconds: int, out: Path) -> list[Turn]:
    """Write the meeting over and over for so long, with its true turns."""
    samples, length = soundfile.read(path, dtype="int16")[0], to_samples(seconds)
    true = []
    with soundfile.SoundFile(out, "w", SAMPLE_RATE, samples.shape[1], "PCM_16") as file:
        for first in range(0, length, len(samples)):
            file.write(samples[: length - first])
            at = first / SAMPLE_RATE
            turns = read_turns(path.with_suffix(".rttm"))
            true += [(who, at + start, min(at + end, seconds)) for who, start, end in turns if at + start < seconds]
    segments = named_segments((out.stem, to_samples(start), to_samples(end), who) for who, start, end in true)
    out.with_suffix(".rttm").write_text(format_rttm(segments))
    return true


def long_rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    path = meeting(options.data, options.work_dir / "diarization", options.part, "long", 1)
    for seconds in (8 * QUARTER_HOUR, QUARTER_HOUR):
        with tempfile.TemporaryDirectory(dir=options.work_dir) as folder:
            audio, out = Path(folder, "long.wav"), path.with_name(f"found{seconds}.rttm")
            true = repeated(path, seconds, audio)
            arguments = ["diarize", "--force", "--device", "cpu", "--nj", str(options.threads), "-o", out, audio]
            timing = harness.command([harness.FARFIELD, *arguments], threads=options.threads)()
            found = read_turns(out)
            figures = error_rates([audio], [found])
        figures |= {"speakers": len({name for name, *_ in found}), "names_kept": names_kept(true, found)}
        yield harness.Row(f"diarize {seconds} s", "", timing, None, figures, "8 channels, 6 talkers")


def restless_rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    folder, diarizer = options.work_dir / "diarization", Diarizer(device="cpu")
    paths = [meeting(options.data, folder, options.part, "restless", number) for number in range(RESTLESS_MEETINGS)]
    for channels in (8, 1):
        found = [diarizer(soundfile.read(path, dtype="float32")[0].T[:channels], SAMPLE_RATE) for path in paths]
        figures = error_rates(paths, [[(turn.speaker, turn.start, turn.end) for turn in turns] for turns in found])
        note = f"{channels} channel(s); speakers found: {[len(turns.speakers) for turns in found]}"
        yield harness.Row("diarize restless", "", accuracies=figures, note=note)


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    if options.data is None:
        yield harness.Row("diarize", PEER, note="needs --data")
        return
    if set(options.rows) - {"restless", "long"}:
        for kind in options.kinds:
            numbers = options.numbers or range(1 if options.size == "tiny" else KINDS[kind])
            paths = [
                meeting(options.data, options.work_dir / "diarization", options.part, kind, n)
                for n in numbers
                if n < KINDS[kind]
            ]
            if paths:
                warm_up(paths[0], options)
                yield from rows_of(kind, paths, options)
    if "restless" in options.rows:
        yield from restless_rows(options)
    if "long" in options.rows:
        yield from long_rows(options)


def warm_up(path: Path, options: argparse.Namespace) -> None:
    """Imports and networks are loaded before either side is timed."""
    samples = np.transpose(soundfile.read(path, 5 * SAMPLE_RATE)[0])
    Diarizer(device="cpu")(samples, SAMPLE_RATE)
    if "peer" in options.rows and not harness.missing(*diarization_peer.PACKAGES):
        diarization_peer.find_turns(samples)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, help="(default: the last two only at --size large)")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--numbers", nargs="+", type=int, choices=range(10), help="of each kind, only these meetings")
    parser.add_argument("--part", choices=PARTS, default="test", help="try settings on tune and dev only")
    parser.add_argument("--frontend", help="for `words` (default: that of `farfield transcribe`)")
    sides = ["turns", "peer", "words", "true_words"]
    parser.add_argument("--reuse", nargs="+", choices=sides, default=[], help="take these from an earlier run")
    options = harness.parse(parser)
    options.rows = options.rows or (ROWS if options.size == "large" else ROWS[:-2])
    harness.report(rows(options), options)


if __name__ == "__main__":
    main()

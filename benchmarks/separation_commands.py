#!/usr/bin/env python3
"""`farfield enhance` with given turns, as a whole command, on a meeting that is cut or repeated to 5 or 60 minutes.

gss_command      against the release that `--release` names
tracked_command  against `gss`

SDR and Parakeet's WER are of the turns in the first 5 minutes.
"""

import harness  # isort: skip
import argparse
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import material
import numpy as np
from memory import write_long_recording
from separation_peers import read_meeting

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import open_audio
from farfield.corpus.manifests import Segment
from farfield.recognisers.finding import load_recogniser
from farfield.recognisers.recogniser import Utterances
from farfield.score.counting.alignment import count_errors
from farfield.score.signal import MARGIN, MIN_SAMPLES, sdr

NAMES = ("gss_command", "tracked_command")
MINUTES = {"tiny": 0.5, "small": 5, "large": 60}


def accuracies(meeting: Path, turns: Sequence[Segment], out: Path) -> dict[str, float]:
    signals, ratios = {}, []
    for turn in turns:
        [path] = out.glob(f"{turn.speaker}-{round(1000 * turn.start / SAMPLE_RATE):08}-*.wav")
        signals[turn.id] = samples = open_audio(path).read()
        direct = open_audio(meeting / "audio" / f"{meeting.name}.Direct-{turn.headset}.wav")
        if (length := samples.shape[1]) >= MIN_SAMPLES:
            ratios.append(sdr(samples[0], direct.read(turn.start - MARGIN, turn.start + length + MARGIN)[0]))
    said = load_recogniser("parakeet").load(None, "cpu")(Utterances(turns, lambda turn: signals[turn.id]))
    errors = sum(sum(count_errors(turn.words, [word.text for word in said[turn.id]])) for turn in turns)
    return {"wer": 100 * errors / sum(len(turn.words) for turn in turns), "sdr_db": np.mean(ratios)}


def rows(folder: Path, options: argparse.Namespace) -> Iterator[harness.Row]:
    meeting, minutes = material.meeting(options), MINUTES[options.size]
    wav, rttm = write_long_recording(meeting, to_samples(60 * minutes), folder)
    turns = [turn for turn in read_meeting(meeting) if turn.end <= to_samples(60 * min(minutes, 5))]
    (first_turn := folder / "first.rttm").write_text(rttm.read_text().splitlines()[0] + "\n")

    def side(program: Path, frontend: str, out: Path) -> harness.Job:
        # A PYTHONPATH that names this checkout would make the release run it too.
        clean = [] if program == harness.FARFIELD else ["env", "-u", "PYTHONPATH"]
        command = [*clean, program, "enhance", "--frontend", frontend, "--nj", options.threads, "--device", "cpu"]

        def run(given: Path = rttm) -> harness.Timing:
            shutil.rmtree(out, ignore_errors=True)
            return harness.command([*command, "--rttm", given, "-o", out, wav], folder, options.threads)()

        run(first_turn)  # compiles the kernels
        return run

    pairs = {
        "gss_command": ("gss", options.release, "farfield 0.3.0"),
        "tracked_command": ("tracked", harness.FARFIELD, "gss"),
    }
    for name in options.names:
        frontend, program, peer_name = pairs[name]
        peer = side(program, "gss", folder / "theirs") if program else None
        ours, theirs = harness.compare(side(harness.FARFIELD, frontend, folder / "ours"), peer, options.repeats)
        figures = accuracies(meeting, turns, folder / "ours")
        if theirs:
            figures |= {f"peer_{key}": value for key, value in accuracies(meeting, turns, folder / "theirs").items()}
        note = f"{minutes:g} min, {sum(len(turn.words) for turn in turns)} words, simulated"
        yield harness.Row(name, peer_name, ours, theirs, figures, note + ("" if theirs else "; needs --release"))


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", choices=NAMES, metavar="NAME")
    parser.add_argument("--release", type=Path, help="the `farfield` program of release 0.3.0")
    options = harness.parse(parser)
    options.names = options.names or NAMES
    with tempfile.TemporaryDirectory() as scratch:
        harness.report(rows(Path(scratch), options), options)

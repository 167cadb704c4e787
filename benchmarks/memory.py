"""Time and peak memory of `farfield enhance` on a long recording: a meeting's array, repeated to fill the time.

Each front-end runs once. An hour of 8 channels takes 0.9 GB of temporary disk, and a chain of blocks 1.8 GB more.
"""

import harness  # isort: skip
import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import material
import soundfile
from separation_peers import open_array, read_meeting, within

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.frontend.chain import load_frontend

FRONTENDS = ("ds8", "mvdr8", "wpe", "wpe_ds8", "mask_mvdr8", "gss", "tracked")
MINUTES = {"tiny": 0.2, "small": 5, "large": 120}


def write_long_recording(meeting: Path, length: int, folder: Path) -> tuple[Path, Path]:
    """The audio and its RTTM."""
    audio, segments = open_array(meeting), read_meeting(meeting)
    samples, wav, rttm = audio.read().T, folder / "long.wav", folder / "long.rttm"
    with (
        soundfile.SoundFile(wav, "w", SAMPLE_RATE, audio.num_channels, "PCM_16", format="RF64") as sound,
        rttm.open("w") as turns,
    ):
        for offset in range(0, length, len(samples)):
            sound.write(samples[: length - offset])
            for segment in within(segments, 0, length - offset):
                times = f"{(offset + segment.start) / SAMPLE_RATE:.3f} {segment.seconds:.3f}"
                print(f"SPEAKER long 1 {times} <NA> <NA> {segment.speaker} <NA> <NA>", file=turns)
    return wav, rttm


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    minutes, enhance = MINUTES[options.size], [harness.FARFIELD, "enhance", "--device", "cpu", "--nj", options.threads]
    with tempfile.TemporaryDirectory() as folder:
        wav, rttm = write_long_recording(material.meeting(options), to_samples(60 * minutes), Path(folder))
        for name in FRONTENDS:
            output = ["--rttm", rttm, "-o", "segments"] if load_frontend(name).needs_activity else ["-o", "out.wav"]
            with tempfile.TemporaryDirectory() as out:
                timing = harness.command([*enhance, "--frontend", name, *output, wav], Path(out), options.threads)()
            yield harness.Row("memory", "", timing, note=f"{name} on {minutes:g} min of 8 channels, simulated")


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report(rows(options), options)

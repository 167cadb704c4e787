#!/usr/bin/env python3
"""Feature extraction against Kaldi's programs, which must be on PATH, on one recording cut into segments.

Both sides read 16-bit WAV files, dither and write their features to a file. The difference is taken without dither.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.features.extract import extract
from farfield.features.settings import load_features


def extract_files(paths, settings, out: Path) -> None:
    with out.open("wb") as file:
        for path in paths:
            file.write(extract(soundfile.read(path, dtype="int16")[0] / np.float32(32768), settings))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("audio", type=Path, help="speech at 16 kHz, repeated as needed")
    parser.add_argument("--segments", type=int, default=450, help="how many, of 1 to 15 s in turn")
    options = parser.parse_args()
    speech = soundfile.read(options.audio, dtype="int16", always_2d=True)[0][:, 0]
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        paths = [folder / f"{i}.wav" for i in range(options.segments)]
        for i, path in enumerate(paths):
            soundfile.write(path, np.resize(speech, (15 - i % 15) * SAMPLE_RATE), SAMPLE_RATE)
        (folder / "wav.scp").write_text("".join(f"{path.stem} {path.name}\n" for path in paths))
        (folder / "first.scp").write_text("0 0.wav\n")
        for settings in map(load_features, ("plp", "mfcc", "fbank")):
            peer = [f"compute-{settings.kind}-feats", "--use-energy=false", f"--num-mel-bins={settings.mel_bins}"]
            printed = subprocess.run(
                [*peer, "--dither=0", "scp:first.scp", "ark,t:-"], cwd=folder, capture_output=True, check=True
            ).stdout
            expected = np.array(printed.split()[2:-1], float)
            plain = extract(soundfile.read(paths[0])[0], settings.model_copy(update={"dither": 0.0}))
            timings = harness.compare(
                harness.function(partial(extract_files, paths, settings, folder / "ours")),
                harness.command([*peer, "scp:wav.scp", "ark:theirs"], cwd=folder),
                options.repeats,
            )
            difference = {"largest_difference": np.abs(plain.ravel() - expected).max()}
            rows.append(harness.Row(settings.name, peer[0], *timings, difference))
    harness.report(rows, options)


if __name__ == "__main__":
    main()

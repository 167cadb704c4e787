#!/usr/bin/env python3
"""WER on an array's own channels, and on copies that start apart, drift and have one channel inverted.

python benchmarks/channel_faults.py DATA_DIR [--meetings ID ...] [--model M]

DATA_DIR is a prepared corpus, such as data/corpus of `./run.sh --conf measured_rooms`. Each channel but the first
becomes a device of its own, which starts up to 10 s early or late and runs 100 ppm fast or slow. The recordings get
10 s of faint noise at each end, so that no channel misses a word. Turns are given.
"""

import harness  # noqa: F401  # isort: skip
import argparse
import logging
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import map_coordinates
from scipy.signal import resample_poly

from farfield.audio import SAMPLE_RATE
from farfield.audio.array_check import check_array
from farfield.audio.reader import open_audio, open_columns
from farfield.corpus.manifests import ARRAYS, SUPERVISIONS, by_meeting, read_recordings, read_segments
from farfield.frontend.block import Context
from farfield.frontend.chain import load_frontend
from farfield.frontend.delay_and_sum import DelayAndSum
from farfield.jobs.threads import set_threads
from farfield.score.counting.alignment import count_errors
from farfield.score.counting.conventions import normalise
from farfield.transcribe.transcriber import Transcriber

FRONTENDS = ("ds8", "mvdr8", "gss")
MARGIN = 10 * SAMPLE_RATE
DRIFT = 100e-6


def with_margins(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """White noise at the level of the quietest frames."""
    frames = samples[:, : samples.shape[1] // 512 * 512].reshape(len(samples), -1, 512)
    level = np.quantile(frames.std(axis=-1), 0.01, axis=1)[:, None]
    before, after = level * rng.normal(size=(2, len(samples), MARGIN))
    return np.hstack([before, samples, after])


def spoiled(samples: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    inverted, channels = rng.integers(1, len(samples)), [samples[0]]
    for row in range(1, len(samples)):
        start, step = rng.uniform(-MARGIN, MARGIN), 1 + rng.choice([-DRIFT, DRIFT])
        times = np.arange(start, samples.shape[1], step)
        channel = map_coordinates(resample_poly(samples[row], 2, 1), [2 * times], order=3, mode="mirror")
        channels.append(-channel if row == inverted else channel)
    return channels


def cpu_seconds(paths: list[Path]) -> np.ndarray:
    """Of the check, and of delay-and-sum without it."""
    audio, start = open_audio(paths), time.process_time()
    check_array(audio, "timed")
    middle = time.process_time()
    list(DelayAndSum().process(audio, Context()))
    return np.array([middle - start, time.process_time() - middle])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--meetings", nargs="+")
    parser.add_argument("--model", default="parakeet")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    set_threads(1)
    recordings, turns = read_recordings(options.data / ARRAYS), by_meeting(read_segments(options.data / SUPERVISIONS))
    errors: dict[tuple[str, str], int] = defaultdict(int)
    words, seconds, rng = 0, np.zeros(2), np.random.default_rng(0)
    transcriber = Transcriber(options.model, device="cpu")
    for meeting in options.meetings or recordings:
        clean = with_margins(open_columns(recordings[meeting].locations).read(), rng)
        spans = {
            turn.id: np.array([turn.start + MARGIN, turn.end - turn.start]) / SAMPLE_RATE for turn in turns[meeting]
        }
        said = {(turn.speaker, round(spans[turn.id][0], 2)): normalise(turn.text, "whisper") for turn in turns[meeting]}
        words += sum(map(len, said.values()))
        with tempfile.TemporaryDirectory() as name:
            rttm = Path(name, "turns.rttm")
            line = "SPEAKER m 1 {:.2f} {:.2f} <NA> <NA> {} <NA> <NA>\n"
            rttm.write_text("".join(line.format(*spans[turn.id].round(2), turn.speaker) for turn in turns[meeting]))
            for kind, channels in {"clean": clean, "spoiled": spoiled(clean, rng)}.items():
                paths = [Path(name, f"ch{row + 1}.wav") for row in range(len(channels))]
                for path, channel in zip(paths, channels, strict=True):
                    soundfile.write(path, channel, SAMPLE_RATE, "PCM_16")
                if kind == "clean":
                    seconds += cpu_seconds(paths)
                for frontend in FRONTENDS:
                    transcriber.frontend = load_frontend(frontend)
                    for one in transcriber(paths, turns=rttm).segments:
                        reference = said[one.speaker, round(one.start, 2)]
                        errors[frontend, kind] += sum(count_errors(reference, normalise(one.plain, "whisper")))
        print(f"Up to {meeting}: {words} words; on clean channels the check takes {seconds[0] / seconds[1]:.1%} of ds8")
        for frontend in FRONTENDS:
            rates = (f"{kind} {100 * errors[frontend, kind] / words:5.1f}" for kind in ("clean", "spoiled"))
            print(f"  {frontend:<6} WER:", *rates, flush=True)


if __name__ == "__main__":
    main()

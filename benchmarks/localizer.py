#!/usr/bin/env python3
"""The better network on one core, from the samples of AMI's circle to the probability map.

python benchmarks/localizer.py [--model DIR --data DIR]

Without a model it times an untrained network of the size in conf/localizer/rooms.yaml, which does the same work.
With a model and data, it also gives the accuracy on real speech through measured responses.
"""

import harness  # isort: skip
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from farfield.audio import SAMPLE_RATE
from farfield.audio.reader import open_audio
from farfield.localize.nets import CovarianceNet
from farfield.localize.network import Description, Localiser
from farfield.scenes.settings import LocaliserSettings
from farfield.settings import find_conf, load_settings

SECONDS = {"tiny": 2, "small": 60, "large": 600}
CHANNELS = 8
SPEECH_SAMPLES, SNR_DB, ACTIVE_DB = 5 * SAMPLE_RATE, 20, 20


def untrained(rng: np.random.Generator) -> Localiser:
    design = load_settings(LocaliserSettings, find_conf("localizer", "rooms")).network
    net = CovarianceNet(design, CHANNELS)
    directions = len(design.elevations) * len(Localiser.azimuths)
    net.calibrate(rng.normal(size=(16, CHANNELS, design.span)), rng.normal(size=(directions, CHANNELS, 32)))
    return Localiser(Description(design=design, channels=CHANNELS), net)


def in_measured_rooms(localiser: Localiser, data: Path, rng: np.random.Generator) -> dict[str, float]:
    """The talkers of dev-clean take REVERB's responses in turn. Angle A is at about 45 degrees, and B at 135."""
    talkers = sorted(data.glob("librispeech/dev-clean/*"))
    peak_errors, placed, nobody_in_speech, nobody_in_pauses = [], [], [], []
    for number, path in enumerate(sorted(data.glob("room_responses/*.wav"))):
        utterances = sorted(talkers[number % len(talkers)].glob("*/*-*-*.*"))[:4]
        dry = np.hstack([open_audio(one).read() for one in utterances])[:, :SPEECH_SAMPLES]
        response = open_audio(path).read()
        samples = fftconvolve(dry, response, axes=1)[:, np.abs(response[0]).argmax() :][:, :SPEECH_SAMPLES]
        samples += samples.std() * 10 ** (-SNR_DB / 20) * rng.standard_normal(samples.shape)
        times, probabilities, nobody = localiser.map(samples)
        errors = np.abs((localiser.azimuths - (45 if path.stem.endswith("A") else 135) + 180) % 360 - 180)
        starts = np.round(times * SAMPLE_RATE - localiser.span / 2).astype(int).clip(0)
        powers = np.array([np.square(dry[0, start : start + localiser.span]).mean() for start in starts])
        active = powers > np.square(dry).mean() * 10 ** (-ACTIVE_DB / 10)
        peak_errors.append(errors[probabilities.mean(axis=0).argmax()])
        placed.extend(errors[probabilities[active].argmax(axis=1)] <= 10)
        nobody_in_speech.extend(nobody[active] > 0.5)
        nobody_in_pauses.extend(nobody[~active] > 0.5)
    return {
        "mean_peak_error_deg": np.mean(peak_errors),
        "worst_peak_error_deg": max(peak_errors),
        "within_10_deg_percent": 100 * np.mean(placed),
        "nobody_in_speech_percent": 100 * np.mean(nobody_in_speech),
        "nobody_in_pauses_percent": 100 * np.mean(nobody_in_pauses),
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", type=Path, metavar="DIR", help="a trained network")
    options, rng = harness.parse(parser), np.random.default_rng(0)
    localiser = Localiser.load(options.model) if options.model else untrained(rng)
    seconds = SECONDS[options.size]
    samples = rng.standard_normal((localiser.num_channels, seconds * SAMPLE_RATE), np.float32)
    localiser.map(samples[:, :SAMPLE_RATE])  # compiles or loads the kernel
    timing = harness.measure(harness.function(lambda: localiser.map(samples)), options.repeats)
    figures = {"times_real_time": seconds / getattr(timing, f"{options.clock}_s")}
    if options.model and options.data:
        figures |= in_measured_rooms(localiser, options.data, rng)
    note = f"{seconds} s of noise on {len(samples)} channels, {len(timing.result.times)} maps, features included"
    harness.report([harness.Row("localizer", "", timing, None, figures, note)], options)


if __name__ == "__main__":
    main()

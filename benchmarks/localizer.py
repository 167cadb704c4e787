"""The better network on one core, from the samples of AMI's circle to the probability map.

python benchmarks/localizer.py [--model DIR]

Without a model it times an untrained network of the size in conf/localizer/rooms.yaml, which does the same work.
"""

import harness  # isort: skip
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.localize.nets import CovarianceNet
from farfield.localize.network import Description, Localiser
from farfield.scenes.settings import LocaliserSettings
from farfield.settings import find_conf, load_settings

SECONDS = {"tiny": 2, "small": 60, "large": 600}
CHANNELS = 8


def untrained(rng: np.random.Generator) -> Localiser:
    design = load_settings(LocaliserSettings, find_conf("localizer", "rooms")).network
    net = CovarianceNet(design, CHANNELS)
    directions = len(design.elevations) * len(Localiser.azimuths)
    net.calibrate(rng.normal(size=(16, CHANNELS, design.span)), rng.normal(size=(directions, CHANNELS, 32)))
    return Localiser(Description(design=design, channels=CHANNELS), net)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", type=Path, metavar="DIR", help="a trained network")
    options, rng = harness.parse(parser), np.random.default_rng(0)
    localiser = Localiser.load(options.model) if options.model else untrained(rng)
    seconds = SECONDS[options.size]
    samples = rng.standard_normal((localiser.num_channels, seconds * SAMPLE_RATE), np.float32)
    localiser.map(samples[:, :SAMPLE_RATE])  # compiles or loads the kernel
    timing = harness.measure(harness.function(lambda: localiser.map(samples)), options.repeats)
    speed = {"times_real_time": seconds / getattr(timing, f"{options.clock}_s")}
    note = f"{seconds} s of noise on {len(samples)} channels, {len(timing.result.times)} maps, features included"
    harness.report([harness.Row("localizer", "", timing, None, speed, note)], options)


if __name__ == "__main__":
    main()

"""Time and peak memory of `farfield enhance` on a long recording: a meeting's array, repeated to fill the time.

python benchmarks/memory.py --meeting CORPUS/MEETING [--hours 2] [FRONTEND...]

An hour of 8 channels takes 0.9 GB of temporary disk, and a chain of blocks 1.8 GB more.
"""

import harness  # isort: skip
import sys
import tempfile
from pathlib import Path

import soundfile
from separation_peers import open_array, read_meeting, within

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.frontend.chain import load_frontend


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


def main() -> None:
    parser = harness.parser(__doc__)
    parser.set_defaults(repeats=1)
    parser.add_argument("frontends", nargs="*", default=["ds8", "mvdr8", "wpe", "wpe_ds8", "mask_mvdr8", "gss"])
    parser.add_argument("--meeting", type=Path, required=True, metavar="DIR", help="a meeting of a simulated corpus")
    parser.add_argument("--hours", type=float, default=2)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        wav, rttm = write_long_recording(options.meeting, to_samples(3600 * options.hours), Path(folder))
        for name in options.frontends:
            command = [Path(sys.executable).with_name("farfield"), "enhance", "--frontend", name, "--device", "cpu"]
            command += ["--nj", str(options.threads)]

            def run(command: list = command, guided: bool = load_frontend(name).needs_activity) -> harness.Timing:
                with tempfile.TemporaryDirectory() as out:
                    output = ["--rttm", rttm, "-o", f"{out}/segments"] if guided else ["-o", f"{out}/enhanced.wav"]
                    return harness.command([*command, *output, wav])()

            timing = harness.measure(run, options.repeats)
            rate = {"minutes_an_hour": timing.wall_s / 60 / options.hours}
            rows.append(harness.Row(f"{name}, {options.hours:g} h (simulated)", "", timing, None, rate))
    harness.report(rows, options)


if __name__ == "__main__":
    main()

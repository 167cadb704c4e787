#!/usr/bin/env python3
"""How many speakers `farfield diarize` finds in real recordings.

    benchmarks/diarization_recordings.py --data DIR [--recording 2 two_talkers.wav] [--recording 1 ch1.wav ch2.wav]

`--data` has respeaker/. Each `--recording` is a true count, and then its files.
"""

import harness  # isort: skip
from pathlib import Path

from farfield import Diarizer


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--recording", nargs="+", action="append", default=[], metavar="COUNT_OR_FILE")
    options, diarizer = harness.parse(parser), Diarizer()
    if options.data is None:
        parser.error("--data is needed")
    recordings = [(int(count), [Path(name) for name in names]) for count, *names in options.recording]
    for path in sorted(options.data.glob("respeaker/*/*/*.wav")):
        recordings.append((len(path.parents[1].name.split("_")), [path]))  # the folder names each source
    for count, paths in recordings:
        print(f"{paths[0].name}: {len(diarizer(paths).speakers)} of {count}")


if __name__ == "__main__":
    main()

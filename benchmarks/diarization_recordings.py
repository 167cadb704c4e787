"""How many speakers `farfield diarize` finds in real recordings, and its DER on the clips of AMI.

    benchmarks/diarization_recordings.py --data DIR [--recording 2 two_talkers.wav] [--recording 1 ch1.wav ch2.wav]

`--data` has respeaker/, ami_clips/ and AMI's annotations. Each `--recording` is a true count, and then its files.
"""

import harness  # isort: skip
from pathlib import Path

import numpy as np
import soundfile
from ami_clips import turns

from farfield import Diarizer
from farfield.corpus.annotations import read_meetings, read_tracks
from farfield.corpus.archive import Archive
from farfield.corpus.faults import Faults
from farfield.score.counting.speakers import Speech, diarization_errors


def ami_clips(data: Path, diarizer: Diarizer) -> None:
    errors = []
    with Archive(data / "ami_public_manual_1.6.2.zip") as archive:
        meetings = read_meetings(archive)
        for path in sorted(data.glob("ami_clips/*.flac")):
            tracks = read_tracks(archive, meetings[path.stem], Faults())
            true = [Speech(*turn[:3]) for turn in turns(tracks, soundfile.info(path).duration)]
            found = diarizer(path)
            errors.append(diarization_errors(true, [Speech(turn.speaker, turn.start, turn.end) for turn in found]))
            talkers = {turn.speaker for turn in true}
            seconds = sorted(round(sum(one.end - one.start for one in true if one.speaker == who)) for who in talkers)
            print(f"{path.name}: {len(found.speakers)} of {len(talkers)}, who speak for {seconds} s")
    *parts, speech = np.sum(errors, 0)
    missed, false, confused = 100 * np.array(parts) / speech
    print(f"DER {missed + false + confused:.1f}: {missed:.1f} missed, {false:.1f} false, {confused:.1f} confused")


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
    ami_clips(options.data, diarizer)


if __name__ == "__main__":
    main()

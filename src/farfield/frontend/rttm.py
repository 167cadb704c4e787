"""Who speaks when, from an RTTM file."""

import re
from collections.abc import Sequence
from pathlib import Path

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.corpus.manifests import Segment, by_meeting
from farfield.corpus.tables import parse_seconds
from farfield.errors import InputError
from farfield.files import read_fields

# The other line types of NIST's format, which say nothing of speakers' turns.
_OTHER_TYPES = re.compile(
    r"SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|(NON-)?LEX(EME)?|NON-SPEECH|FILLER|EDIT|IP|CB|A/P|SU"
)


def read_rttm(path: Path) -> dict[str, list[Segment]]:
    """Each recording's turns in order of time. Ids, fit to name files, are `<speaker>-<start ms>-<end ms>`."""
    turns = set()
    for number, fields in read_fields(path):
        kind, where = fields[0].upper(), f"{path}:{number}"
        if kind.startswith((";", "#")) or _OTHER_TYPES.fullmatch(kind):
            continue
        if kind != "SPEAKER" or not 8 <= len(fields) <= 10 or fields[7].upper() == "<NA>":
            raise InputError(f"{where}: expected 'SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>'")
        if len(fields) > 8 and not re.fullmatch(r"<NA>|[\d.]+", fields[8], re.IGNORECASE):
            raise InputError(f"{where}: '{fields[8]}' follows the speaker's name, which may hold no spaces")
        start = to_samples(parse_seconds(fields[3], "start", where))
        turns.add((fields[1], start, start + to_samples(parse_seconds(fields[4], "duration", where)), fields[7]))
    if not turns:
        raise InputError(f"{path}: has no SPEAKER lines")
    segments, taken = [], set()
    for meeting, start, end, speaker in sorted(turns):
        name = re.sub(r"\W", "_", speaker)[:50] + "".join(f"-{time * 1000 // SAMPLE_RATE:08d}" for time in (start, end))
        while (meeting, name.casefold()) in taken:  # some file systems ignore case
            name += "+"
        taken.add((meeting, name.casefold()))
        segments.append(Segment(name, meeting, speaker, start, end, text=""))
    return by_meeting(segments)


def read_turns(path: Path, audio_paths: Sequence[Path]) -> list[Segment]:
    """The turns of the file's one recording, or else of the one that the audio files are named after."""
    recordings = read_rttm(path)
    named = [name for name in recordings if all(re.match(rf"{re.escape(name)}[\W_]", p.name) for p in audio_paths)]
    if len(recordings) > 1 and not named:
        raise InputError(
            f"{path}: describes {len(recordings)} recordings ({', '.join(list(recordings)[:3])}, ...), "
            f"and {audio_paths[0].name} is named after none of them"
        )
    return recordings[max(named or recordings, key=len)]

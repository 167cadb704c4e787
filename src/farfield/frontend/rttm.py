"""Who speaks when, from an RTTM file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.corpus.manifests import Segment, by_meeting
from farfield.corpus.stm import NUMBERED_SPEAKER
from farfield.corpus.tables import cells_of, parse_seconds, read_rows
from farfield.errors import InputError
from farfield.frontend.pairing import recording_of

# The other line types of NIST's format, which say nothing of speakers' turns.
_OTHER_TYPES = re.compile(
    r"SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|(NON-)?LEX(EME)?|NON-SPEECH|FILLER|EDIT|IP|CB|A/P|SU"
)
_NONE, _NUMBER = r"<?N/?A>?", r"[-+]?(?:\d+[.,]?|\d*[.,]\d+)(?:e[-+]?\d+)?"
_LAST_FIELD = re.compile(rf"{_NONE}|{_NUMBER}%?\*?", re.IGNORECASE)  # the confidence or the look-ahead time
_TIMES = re.compile(rf"{_NUMBER} {_NUMBER} {_NONE}", re.IGNORECASE)


def _fields(line: str, where: str) -> tuple[str, str, str, str, str]:
    """Recording, start, duration, speaker, and a whole number that may be its name's end or the confidence."""
    words, cells = line.split(), cells_of(line)
    tabbed = len(cells) >= 8 and all(map(_LAST_FIELD.fullmatch, cells[8:]))
    fields = cells if tabbed else words
    # A recording's name with spaces moves the first <NA> to the right.
    unused = next((i for i in range(5, len(fields) - 2) if _TIMES.fullmatch(" ".join(fields[i - 2 : i + 1]))), 5)
    name = fields[unused + 2 :]
    if fields[0].upper() != "SPEAKER" or not name or name[0].upper() == "<NA>":
        raise InputError(f"{where}: expected 'SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>'")
    last: list[str] = []
    while len(name) > 1 and len(last) < 2 and _LAST_FIELD.fullmatch(name[-1]):
        last.append(name.pop())
    if any(word.upper() == "<NA>" for word in name):
        raise InputError(f"{where}: has more than the ten fields of an RTTM line")
    doubtful = last[-1] if last and last[-1].isdecimal() and not tabbed else ""
    return " ".join(fields[1 : unused - 3]), fields[unused - 2], fields[unused - 1], " ".join(name), doubtful


def read_rttm(path: Path) -> dict[str, list[Segment]]:
    """Each recording's turns in order of time."""
    turns, numbers = set(), defaultdict(set)
    for number, line in read_rows(path):
        kind, where = line.split()[0].upper(), f"{path}:{number}"
        if kind.startswith((";", "#")) or _OTHER_TYPES.fullmatch(kind):
            continue
        meeting, start, duration, speaker, doubtful = _fields(unicodedata.normalize("NFC", line), where)
        if doubtful and NUMBERED_SPEAKER.fullmatch(speaker):
            speaker += f" {doubtful}"
        elif doubtful:
            numbers[speaker].add(doubtful)
            if len(numbers[speaker]) > 1 or int(doubtful) > 1:
                raise InputError(
                    f"{where}: '{doubtful}' may be a confidence, or part of the speaker's name '{speaker} {doubtful}'; "
                    "end the line in '<NA> <NA>', or put tabs between the fields"
                )
        if not (meeting + speaker).isprintable():
            meeting, speaker = ("".join(filter(str.isprintable, " ".join(name.split()))) for name in (meeting, speaker))
        first = to_samples(parse_seconds(start, "start", where))
        turns.add((meeting, first, first + to_samples(parse_seconds(duration, "duration", where)), speaker))
    if not turns:
        raise InputError(f"{path}: has no SPEAKER lines")
    return by_meeting(named_segments(turns))


def named_segments(turns: Iterable[tuple[str, int, int, str]]) -> list[Segment]:
    """Sorted segments of (recording, start, end, speaker). Ids, fit to name files, are `<speaker>-<ms>-<ms>`."""
    segments, taken = [], set()
    for meeting, first, end, speaker in sorted(set(turns)):
        name = re.sub(r"\W", "_", speaker)[:50] + "".join(f"-{time * 1000 // SAMPLE_RATE:08d}" for time in (first, end))
        while (meeting, name.casefold()) in taken:  # some file systems ignore case
            name += "+"
        taken.add((meeting, name.casefold()))
        segments.append(Segment(name, meeting, speaker, first, end, text=""))
    return segments


def format_rttm(segments: Iterable[Segment]) -> str:
    """The text of an RTTM file. Spaces in names become underscores, as other programs split lines at them."""
    lines = []
    for one in segments:
        recording, speaker = ("_".join(name.split()) for name in (one.meeting, one.speaker))
        times = f"{one.start / SAMPLE_RATE:.3f} {(one.end - one.start) / SAMPLE_RATE:.3f}"
        lines.append(f"SPEAKER {recording} 1 {times} <NA> <NA> {speaker} <NA> <NA>\n")
    return "".join(lines)


def choose_recording(path: Path, recordings: Sequence[str], audio_paths: Sequence[Path], given: str | None) -> str:
    """Which of the `recordings` in the RTTM file `path` is meant: `given`, or the one that the audio is named after."""
    if given or audio_paths:
        name = given or recording_of(audio_paths, recordings)
    else:
        name = recordings[0] if len(recordings) == 1 else None
    if name is not None and name in recordings:
        return name
    listed = ", ".join(map(repr, recordings[:3]))
    listed += f" and {len(recordings) - 3} more" if len(recordings) > 3 else ""
    if given:
        raise InputError(f"{path}: describes {listed}, and not '{given}'")
    if not audio_paths:
        raise InputError(f"{path}: describes {listed}; say with `recording` which of them the samples are")
    raise InputError(
        f"{path}: describes {listed}, but {audio_paths[0].name} is named after none of its recordings; "
        "if they do belong together, give --recording with the name in the RTTM file"
    )


def read_turns(path: Path, audio_paths: Sequence[Path], recording: str | None = None) -> list[Segment]:
    """The turns of `recording`, or else of the one that the audio files are named after."""
    recordings = read_rttm(path)
    return recordings[choose_recording(path, list(recordings), audio_paths, recording)]

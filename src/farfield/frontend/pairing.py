"""Which of an RTTM file's recordings some audio files are, going by their names."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

# What names a microphone, a processing or a format, and so no meeting: monday.Array1-01, S02_U01.CH1, ZOOM0001_Tr2.
_NO_MEETING = re.compile(
    r"(?<![^\W_])(?:array\d*[-_ ]\d+|(?:ch|chan|channel|mic|microphone|tr|track|array|headset|lapel)[-_. ]?\d*"
    r"|(?:u|ms|ds|mvdr|sdm|mdm)\d+|\d+(?:ch|k|khz)|sdm|mdm|ihm|mvdr|wpe|gss|tracked|enhanced|beamformed|mono|stereo|mix|far|near"
    r"|all|left|right|lr?|r|audio|waveform|recording|input|na|wav|flac|mp3|m4a|ogg|opus|sph)(?![^\W_])"
)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", _plain(name))


def _meeting(name: str) -> list[str]:
    return _words(_NO_MEETING.sub(" ", _plain(name).rpartition("/")[2]))


def recording_of(audio_paths: Sequence[Path], recordings: Sequence[str]) -> str | None:
    """The one recording that fits the audio, or None. Where either side names no meeting, a file's only one fits."""
    stems = [path.stem for path in audio_paths]
    # What differs from file to file tells microphones apart: monday_1.wav and monday_2.wav are monday.
    own = [_meeting(stem) for stem in stems]
    shared = [one[0] for one in zip(*own, strict=False) if len(set(one)) == 1]
    if len(recordings) == 1 and not (shared and _meeting(recordings[0])):
        return recordings[0]
    wanted = shared or _meeting(audio_paths[0].absolute().parent.name)
    alike = [name for name in recordings if wanted and _meeting(name) == wanted]
    prefixes = [name for name in alike if all(_plain(stem).startswith(_plain(name)) for stem in stems)]
    exact = [name for name in recordings if name in stems]
    for found in (exact, sorted(prefixes, key=len)[-1:], alike):
        if len(found) == 1:
            return found[0]
    return None

"""What the names of audio files say of their recording and their microphone."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

CHANNEL_NAME = re.compile(
    r"(?:(?P<meeting>.+?)[._ -]+)??(?P<word>(?:ch|chan|channel|mic|microphone|tr|track|array1)[._ -]?)?"
    r"(?P<number>[0-9]{1,3})",
    re.IGNORECASE,
)
_OTHER_MICROPHONES = re.compile(r"[._ -]+(?:array[0-9]|headset|lapel)$", re.IGNORECASE)  # as AMI names them


def meeting_of(channel: re.Match[str], path: Path) -> str:
    """For a file whose name matched `CHANNEL_NAME`. One named only as a microphone takes its folder's name."""
    return channel["meeting"] or path.absolute().parent.name


def recording_name(paths: Sequence[Path]) -> str:
    """What the files' names share, less a microphone's."""
    meetings = [meeting_of(found, path) for path in paths if (found := CHANNEL_NAME.fullmatch(path.stem))]
    if len(meetings) == len(paths) > 1:
        names = [_OTHER_MICROPHONES.sub("", meeting) for meeting in meetings]
    else:
        names = [path.stem for path in paths]
    return os.path.commonprefix(names).strip(" ._-")  # noqa: RUF071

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


def recording_name(paths: Sequence[Path]) -> str:
    """What the files' names share, less a microphone's. Files named only as microphones take their folder's name."""
    found = [CHANNEL_NAME.fullmatch(path.stem) for path in paths]
    if len(paths) > 1 and all(found):
        names = [one["meeting"] or path.absolute().parent.name for one, path in zip(found, paths, strict=True) if one]
    else:
        names = [path.stem for path in paths]
    return os.path.commonprefix(names).strip(" ._-")  # noqa: RUF071

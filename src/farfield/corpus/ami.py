"""Facts about the AMI corpus that its annotations do not hold."""

from collections.abc import Iterable

from farfield.errors import InputError

BASE_URL = "https://groups.inf.ed.ac.uk/ami"
ANNOTATIONS_ZIP = "ami_public_manual_1.6.2.zip"
ANNOTATIONS_BYTES = 22_887_865
ANNOTATIONS_MD5 = "b9db091820ca3bd2d8f41a774e43d475"
ARRAY_SIZE = 8
WITHOUT_ARRAY = frozenset({"IS1003b", "IS1007d"})
MEETING_COUNT = 171
MEETINGS_IN = {"train": 136, "dev": 18, "test": 16}
MEAN_MEETING_SECONDS = 2104
SITES = {"E": "Edinburgh", "I": "Idiap", "T": "TNO"}

# The full-corpus-ASR partition, by the first six characters of a meeting's id.
_HELD_OUT = {
    **dict.fromkeys(("ES2004", "IS1009", "TS3003", "EN2002"), "test"),
    **dict.fromkeys(("ES2011", "IS1008", "TS3004", "IB4001", "IB4002", "IB4003", "IB4004", "IB4010", "IB4011"), "dev"),
    "IB4005": "unused",  # shares speakers with dev
}


def official_partition(meetings: Iterable[str]) -> dict[str, list[str]]:
    ordered = sorted(meetings)
    return {
        part: [meeting for meeting in ordered if _HELD_OUT.get(meeting[:6], "train") == part]
        for part in ("train", "dev", "test")
    }


def site_of(meeting: str, simulated: bool) -> str:
    """The first letter of an id names the site. A simulated room never bears the name of a real one."""
    return meeting[0] if simulated else SITES.get(meeting[0], meeting[0])


def array_name(channel: int) -> str:
    """AMI's name for a 0-based channel of the table array."""
    return f"Array1-{channel + 1:02d}"


def headset_name(channel: int) -> str:
    return f"Headset-{channel}"


def parse_channels(text: str) -> tuple[int, ...]:
    """Array channels as typed on a command line: `0,4`, or `none`."""
    typed = [] if text.strip().lower() == "none" else text.replace(",", " ").split()
    if not set(typed) <= set(map(str, range(ARRAY_SIZE))):
        raise InputError(
            f"array channels '{text}': expected numbers from 0 to {ARRAY_SIZE - 1}, such as 0,4, or 'none'"
        )
    return tuple(sorted(set(map(int, typed))))

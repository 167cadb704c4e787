"""What a diariser is, and how a file in conf/diarizer names one."""

import numbers
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from farfield.audio.signal import Signal
from farfield.errors import InputError
from farfield.frontend.block import Context
from farfield.jobs.own_files import files_behind, find_class, paths_in
from farfield.settings import Settings, find_conf, parse_settings, read_yaml

METHODS = {"space_and_voice": "farfield.diarize.space_and_voice:SpaceAndVoice"}


@dataclass(frozen=True)
class SpeakerCount:
    """How many people speak, if anyone does."""

    least: int = 1
    most: int | None = None

    @classmethod
    def parse(cls, given: SpeakersInput) -> Self:
        """4, "4", "2-6", "2-", "-6" or a pair such as (2, None). None is any number."""
        if isinstance(given, SpeakerCount):
            given = given.least, given.most
        if isinstance(given, tuple | list):
            text = "-".join("" if bound is None else str(bound) for bound in given)
        else:
            text = "-" if given is None else str(given)
        found = re.fullmatch(r"([0-9]{0,4})(-?)([0-9]{0,4})", text.replace(" ", ""))
        if found and (found[2] or (found[1] and not found[3])) and not (isinstance(given, numbers.Real) and given < 0):
            least, most = int(found[1] or 1), found[3] if found[2] else found[1]
            if 1 <= least <= int(most or least):
                return cls(least, int(most) if most else None)
        raise InputError(f"speakers: expected a number from 1, or bounds such as 2-6, 2- or -6, not {given!r:.60}")


type SpeakersInput = SpeakerCount | int | str | tuple[int | None, int | None] | None


class DiarizationMethod(Settings):
    """A way to find who speaks when. Its fields are its settings in the YAML file."""

    def find_turns(
        self, audio: Signal, context: Context, speakers: SpeakerCount
    ) -> Iterable[tuple[Hashable, int, int]]:
        """(speaker, start, end) in samples, in any order. A speaker is any value that tells them from the others."""
        raise NotImplementedError(f"{type(self).__name__} must define find_turns()")

    def input_files(self) -> Iterable[Path]:
        """The files and folders that it reads, whose change redoes its jobs; by default, those in its settings."""
        return paths_in(self)

    def source_files(self) -> list[Path]:
        """Those, and the source of a user's own class."""
        return files_behind(self, DiarizationMethod, self.input_files())

    def describe(self) -> dict[str, Any]:
        """Every setting, as `parse_diarizer` takes them."""
        path = f"{type(self).__module__}:{type(self).__qualname__}"
        name = next((name for name, known in METHODS.items() if known == path), path)
        return {"method": name, **self.model_dump(mode="json", by_alias=True)}


def parse_diarizer(content: dict[str, Any], origin: Path | str) -> DiarizationMethod:
    settings = dict(content)
    try:
        kind = find_class(str(settings.pop("method", "space_and_voice")), METHODS, DiarizationMethod, "diariser")
    except ValueError as error:
        raise InputError(f"{origin}: method: {error}") from None
    return parse_settings(kind, settings, origin)


def load_diarizer(name_or_file: str | Path = "default") -> DiarizationMethod:
    """A YAML file, or a name in `conf/diarizer`."""
    path = find_conf("diarizer", str(name_or_file))
    return parse_diarizer(read_yaml(path), path)

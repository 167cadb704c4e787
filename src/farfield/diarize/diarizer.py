"""`farfield.Diarizer`: who speaks when in a recording outside a corpus."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import ArrayInput, load_array
from farfield.audio.inputs import AudioInput, PathInput, as_path, read_audio
from farfield.choices import Device, checked_device
from farfield.diarize.method import DiarizationMethod, SpeakerCount, SpeakersInput, load_diarizer
from farfield.diarize.run import diarize_signal
from farfield.errors import InputError
from farfield.files import atomic_file, protect
from farfield.frontend.rttm import format_rttm
from farfield.jobs.threads import checked_threads, using_threads

log = logging.getLogger(__name__)


class SpeakerTurn(NamedTuple):
    """Times are seconds."""

    start: float
    end: float
    speaker: str


@dataclass(frozen=True)
class Diarization:
    """Who speaks when. Iterating over it gives the turns, in order of time."""

    segments: tuple[SpeakerTurn, ...]
    rttm: str  # the text of an RTTM file

    @property
    def speakers(self) -> list[str]:
        """In the order that they first speak."""
        return list(dict.fromkeys(turn.speaker for turn in self.segments))

    def __iter__(self) -> Iterator[SpeakerTurn]:
        return iter(self.segments)

    def __len__(self) -> int:
        return len(self.segments)


class Diarizer:
    """Finds how many people speak, and when. It takes the options of `farfield diarize`."""

    def __init__(
        self,
        diarizer: DiarizationMethod | PathInput = "default",
        *,
        speakers: SpeakersInput = None,
        array: ArrayInput | None = None,
        device: Device = "auto",
        nj: int | None = None,
    ) -> None:
        if not isinstance(diarizer, DiarizationMethod | str | os.PathLike):
            raise InputError(f"the diariser is a name or a YAML file, not {diarizer!r:.60}; a count is `speakers=`")
        self.method = diarizer if isinstance(diarizer, DiarizationMethod) else load_diarizer(as_path(diarizer))
        self.array = None if array is None else load_array(array)
        self._speakers = SpeakerCount.parse(speakers)
        self._device, self._nj = checked_device(device), checked_threads(nj)

    def __call__(
        self, audio: AudioInput, sample_rate: float | None = None, *, speakers: SpeakersInput = None
    ) -> Diarization:
        """Diarise samples [channels, samples], files, or a Lhotse recording or cut."""
        count = self._speakers if speakers is None else SpeakerCount.parse(speakers)
        with using_threads(self._nj):
            given = read_audio(audio, sample_rate)
            found = diarize_signal(self.method, given.signal, given.id, count, self.array, self._device)
        turns = (SpeakerTurn(turn.start / SAMPLE_RATE, turn.end / SAMPLE_RATE, turn.speaker) for turn in found)
        return Diarization(tuple(turns), format_rttm(found))

    def write(self, audio: AudioInput, sample_rate: float | None = None, *, out: PathInput) -> Diarization:
        """The same, and into the RTTM file `out`."""
        path, given = as_path(out), read_audio(audio, sample_rate)
        if path.suffix.lower() != ".rttm" or path.is_dir():
            raise InputError(f"{path}: the output is a file whose name ends in .rttm")
        protect(given.paths, path)
        with atomic_file(path) as partial:
            result = self(given)
            partial.write_text(result.rttm, encoding="utf-8")
        log.info("%s: %d speaker(s) in %d turn(s)", path, len(result.speakers), len(result))
        return result

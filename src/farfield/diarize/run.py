"""Running a diariser on a recording."""

import logging
import numbers

from farfield.audio import SAMPLE_RATE
from farfield.audio.array_check import check_array
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.signal import Signal
from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.diarize.method import DiarizationMethod, SpeakerCount
from farfield.errors import InputError
from farfield.frontend.block import Context
from farfield.frontend.rttm import named_segments

ANY_NUMBER = SpeakerCount()
_MILLISECOND = SAMPLE_RATE // 1000

log = logging.getLogger(__name__)


def diarize_signal(
    method: DiarizationMethod,
    audio: Signal,
    name: str,
    speakers: SpeakerCount = ANY_NUMBER,
    array: ArrayGeometry | None = None,
    device: Device = "auto",
) -> list[Segment]:
    """The turns of the recording `name` in order of time, by `speaker1` and onward in the order that they first speak.

    Times are whole milliseconds, so that an RTTM file holds the same turns.
    """
    if array is not None:
        array.check_channels(audio.num_channels, name)
    audio = check_array(audio, name, array)
    context = Context(name, positions=array.positions_of(audio.channels, name) if array else None, device=device)
    found = []
    for speaker, *times in method.find_turns(audio, context, speakers):
        if len(times) != 2 or not all(isinstance(time, numbers.Integral) for time in times) or times[1] < times[0]:
            raise InputError(f"{type(method).__name__} gave {(speaker, *times)}, not (speaker, start, end) in samples")
        start, end = (min(max(int(time), 0), audio.num_samples) // _MILLISECOND * _MILLISECOND for time in times)
        if start < end:
            found.append((start, end, speaker))
    order = dict.fromkeys(speaker for *_, speaker in sorted(found, key=lambda turn: turn[:2]))
    names = {speaker: f"speaker{number}" for number, speaker in enumerate(order, 1)}
    if 0 < len(names) < speakers.least:
        log.warning("%s: only %d of the %d speakers could be told apart", name, len(names), speakers.least)
    return named_segments((name, start, end, names[speaker]) for start, end, speaker in found)

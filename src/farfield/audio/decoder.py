"""Compressed audio and the sound of videos, through FFmpeg's libraries (PyAV).

Such files often state no length or a wrong one, and seeking in them is not exact. So they are decoded from end to end:
once to count their frames and, if they are read, once more into a scratch file. Every track's channels count.
"""

import logging
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from weakref import finalize

import av
import numpy as np
from av.container import InputContainer

from farfield.audio.containers import audio_extent
from farfield.audio.signal import Signal, spool
from farfield.errors import InputError
from farfield.files import naming_full_disk

# Only formats that hold their own audio: a playlist or script would have other files and addresses opened.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,nistsphere,ogg,shn,w64,wav,wv"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
_PIECE_FRAMES = 2**16
# Seconds, or else the share, that may be replaced with silence. Joined MP3s lose a frame at each joint.
_MAX_DAMAGE, _MAX_DAMAGED_SHARE = 1.0, 0.01

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Contents:
    rate: int  # the first track's, to which all are brought
    frames: int  # of the longest track
    widths: tuple[int, ...]  # each track's number of channels


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, list[av.AudioStream]]]:
    extent = audio_extent(path)
    options = _OPTIONS | ({"ignore_length": "1"} if extent and extent.held > extent.promised else {})
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=options) as media:
            yield media, [track for track in media.streams.audio if track.codec_context is not None]
    except av.FFmpegError as error:
        raise InputError(f"{path}: not readable as audio ({error.strerror})") from None


def _frames(path: Path, index: int, tell: bool) -> Iterator[av.AudioFrame]:
    """A damaged packet becomes silence of its length, so that what follows keeps its time."""
    with _opened(path) as (media, tracks):
        last, gap, lost, decoded = None, 0.0, 0.0, 0.0
        for packet in media.demux(tracks[index]):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                gap += float((packet.duration or 0) * (packet.time_base or 0))
                if gap > _MAX_DAMAGE or lost + gap > max(_MAX_DAMAGE, _MAX_DAMAGED_SHARE * decoded):
                    raise InputError(f"{path}: damaged; over {_MAX_DAMAGE:g} s of it cannot be decoded") from None
                continue
            for frame in frames:
                if gap and last is not None:
                    silence = av.AudioFrame("fltp", last.layout.name, max(round(gap * last.rate), 1))
                    silence.rate, lost = last.rate, lost + gap
                    for plane in silence.planes:
                        plane.update(bytes(plane.buffer_size))
                    yield silence
                last, gap, frame.pts = frame, 0.0, None
                decoded += frame.samples / frame.rate
                yield frame
    if lost and tell:
        log.warning("%s: %.2f s are damaged, and taken as silent", path, lost)


def _pieces(path: Path, index: int, rate: int | None, tell: bool = False) -> Iterator[av.AudioFrame]:
    """Frames of interleaved floats with the first frame's channels, though files that were joined may change midway."""
    layout = None
    for _, frames in groupby(_frames(path, index, tell), lambda one: (one.rate, one.layout.name, one.format.name)):
        converter = None
        for frame in frames:
            if converter is None:
                layout, rate = layout or frame.layout, rate or frame.rate
                converter = av.AudioResampler("flt", layout, rate, _PIECE_FRAMES)
            yield from converter.resample(frame)
        yield from converter.resample(None) if converter else ()


def count_frames(path: Path, max_seconds: float) -> Contents:
    """The number of frames. Counting stops soon after `max_seconds`."""
    with _opened(path) as (_, tracks):
        if not (count := len(tracks)):
            raise InputError(f"{path}: not readable as audio (it has no sound track of a known kind)")
    rate, lengths, widths = None, [0] * count, [0] * count
    for index in range(count):
        for piece in _pieces(path, index, rate, tell=True):
            rate, widths[index] = piece.rate, piece.layout.nb_channels
            lengths[index] += piece.samples
            if lengths[index] > max_seconds * piece.rate:
                break
    if rate is None:
        raise InputError(f"{path}: not readable as audio (no part of it can be decoded)")
    return Contents(rate, max(lengths), tuple(widths))


class Decoded:
    """Reads any range of frames. The scratch files are made at the first reading, and go with this object."""

    def __init__(self, path: Path, contents: Contents) -> None:
        self._path, self._contents = path, contents
        self._lock = threading.Lock()
        self._tracks: list[Signal] = []

    def __call__(self, start: int, stop: int) -> np.ndarray:
        """The frames, as float32 [frames, channels]."""
        with self._lock:
            self._tracks = self._tracks or self._decode()
        return np.concatenate([track.read(start, stop) for track in self._tracks]).T

    def _decode(self) -> list[Signal]:
        def samples(index: int, width: int) -> Iterator[np.ndarray]:
            for piece in _pieces(self._path, index, self._contents.rate):
                yield piece.to_ndarray().reshape(-1, width).T

        scratch, folder = ExitStack(), Path(tempfile.gettempdir())
        finalize(self, scratch.close)
        with naming_full_disk(folder):
            widths = enumerate(self._contents.widths)
            return [scratch.enter_context(spool(samples(index, width), folder)) for index, width in widths if width]

"""A meeting's audio files, checked for the faults that AMI's have."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import inspect_file
from farfield.corpus.faults import Faults
from farfield.corpus.layout import MeetingFiles
from farfield.corpus.manifests import Recording, Segment, Source
from farfield.corpus.spans import Spans
from farfield.errors import InputError
from farfield.jobs.threads import ordered_map

logger = logging.getLogger(__name__)

FRAME_SECONDS = 0.05  # a dropout is a whole frame of digital zeros
LOW_PEAK = 0.01  # -40 dB of full scale
LENGTH_SLACK_SECONDS = 1.0
MAX_CLIPPED_SECONDS = 0.1  # a piece that loses more than this to the end of the audio has probably lost a word


class UnusableMeeting(Exception):
    """A meeting lacks a channel that the experiment needs."""


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    rate: int
    frames: int
    channels: int
    peaks: np.ndarray | None  # (frames of FRAME_SECONDS,), for the files that the experiment needs

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


def _inspect(path: Path, scan: bool) -> _File | str:
    """The file's facts, or what is wrong with it."""
    try:
        file, peaks = inspect_file(path), []
        frame = round(file.rate * FRAME_SECONDS)
        for start in range(0, file.frames if scan else 0, 200 * frame):
            values, unit = file.read_frames(start, min(start + 200 * frame, file.frames))
            peaks.append(np.maximum.reduceat(np.abs(values[0] * unit), np.arange(0, values.shape[1], frame)))
        return _File(path, file.rate, file.frames, file.num_channels, np.concatenate(peaks) if peaks else None)
    except InputError as error:
        return str(error)


def _dropouts(files: list[_File]) -> Spans:
    """Where all of the files hold digital zeros."""
    peaks = [file.peaks for file in files if file.peaks is not None]
    if not peaks:
        return Spans()
    frames = min(map(len, peaks))
    silent = np.all([one[:frames] == 0 for one in peaks], axis=0)
    edges = np.flatnonzero(np.diff(silent, prepend=False, append=False)) * to_samples(FRAME_SECONDS)
    return Spans(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


class MeetingAudio:
    """The usable channels of a meeting, all as long as the shortest. Needed channels are read through once."""

    def __init__(
        self, meeting: str, found: MeetingFiles, array: Collection[int], headsets: Collection[int], faults: Faults
    ) -> None:
        self.meeting, self.faults = meeting, faults
        self.array, self.headset = self._open(found.array, array), self._open(found.headset, headsets)
        needed = [file.seconds for file in self._files() if file.peaks is not None]
        least = min(needed or [max((file.seconds for file in self._files()), default=0)]) - LENGTH_SLACK_SECONDS
        for files in (self.array, self.headset):
            for channel in [channel for channel, file in files.items() if file.seconds < least]:
                self._leave_out(f"{files.pop(channel).path}: stops well before the other channels")
        if not self._files():
            raise UnusableMeeting("no readable audio")
        lengths = [file.seconds for file in self._files()]
        self.end = int(min(lengths) * SAMPLE_RATE + 1e-6)
        faults.count("channels of unequal length", meeting, max(lengths) > min(lengths))
        if max(lengths) - min(lengths) > LENGTH_SLACK_SECONDS:
            shortest = min(self._files(), key=lambda file: file.seconds)
            logger.warning(
                "%s: stops at %.1f s of %.1f; the rest is left out", shortest.path, min(lengths), max(lengths)
            )
        for file in self._files():
            faults.count("stereo file", meeting, file.channels > 1)
            if file.peaks is not None:
                faults.count("dead channel", meeting, not file.peaks.any())
                faults.count("file with digital zeros", meeting, bool(file.peaks.any() and not file.peaks.all()))
                faults.count("file with a very low level", meeting, bool(0 < file.peaks.max() < LOW_PEAK))
        self._array_dropouts = _dropouts(list(self.array.values()))
        self._headset_dropouts = {channel: _dropouts([file]) for channel, file in self.headset.items()}

    def _files(self) -> list[_File]:
        return [*self.array.values(), *self.headset.values()]

    def _leave_out(self, problem: str) -> None:
        logger.warning("%s; the channel is left out", problem)
        self.faults.count("unusable file of a channel that is not needed", self.meeting)

    def _open(self, paths: dict[int, Path], needed: Collection[int]) -> dict[int, _File]:
        files, channels = {}, sorted(paths)
        inspected = list(ordered_map(lambda channel: _inspect(paths[channel], channel in needed), channels))
        for channel, file in zip(channels, inspected, strict=True):
            if isinstance(file, _File):
                files[channel] = file
            elif channel in needed:
                raise UnusableMeeting(file)
            else:
                self._leave_out(file)
        if len({file.rate for file in files.values()}) > 1:
            rates = ", ".join(f"{file.path.name} {file.rate} Hz" for file in files.values())
            raise InputError(f"{paths[channels[0]].parent}: the channels differ in sample rate ({rates})")
        return files

    def recording(self, files: dict[int, _File]) -> Recording:
        sources = tuple(Source(file.path, (channel,)) for channel, file in files.items())
        shortest = min(files.values(), key=lambda file: file.frames)
        return Recording(self.meeting, sources, shortest.rate, shortest.frames)

    def fit(self, piece: Segment) -> Segment | None:
        """The piece within the audio; None, and counted, if its sound is not there."""
        if piece.start >= self.end or piece.end - self.end > to_samples(MAX_CLIPPED_SECONDS):
            self.faults.drop("ends after the audio", piece.id, len(piece.words))
            return None
        if piece.end > self.end:
            self.faults.count("piece clipped to the end of the audio", self.meeting)
            piece = replace(piece, end=self.end)
        dropouts = (self._array_dropouts, self._headset_dropouts.get(piece.headset, Spans()))
        if any(2 * spans.shared(piece.start, piece.end) > piece.end - piece.start for spans in dropouts):
            self.faults.drop("lies mostly in digital zeros", piece.id, len(piece.words))
            return None
        return piece

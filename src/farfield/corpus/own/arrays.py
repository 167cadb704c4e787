"""A meeting's listed files, put together as the channels of its array and of its headsets."""

from itertools import accumulate
from pathlib import Path

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import MAX_CHANNELS, AudioFile, FileSignal, inspect_file, microphones_in
from farfield.corpus.manifests import Recording, Source
from farfield.corpus.own.listing import ArrayFile, Headset, Listing
from farfield.errors import InputError


class Assembler:
    """Reads each file's header once, and notes its faults in the listing."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self.audio: dict[Path, AudioFile] = {}
        self.pending = {path for path in listing.conversions if not path.is_file()}

    def _inspect(self, listed: ArrayFile | Headset) -> AudioFile | None:
        if listed.path not in self.audio and listed.path not in self.pending:
            with self._listing.problems.noting(listed.where):
                self.audio[listed.path] = inspect_file(listed.path)
        return self.audio.get(listed.path)

    def _recording(self, meeting: str, sources: list[Source], where: str) -> Recording:
        """A recording with the rate of its first file, and the length of its longest."""
        sources = sorted(sources, key=lambda one: one.channels)
        files = [self.audio[source.path] for source in sources]
        rate = files[0].rate
        recording = Recording(meeting, tuple(sources), rate, max(file.frames * rate // file.rate for file in files))
        for source, file in zip(sources, files, strict=True):
            if file.num_channels < (needed := max(source.column_of.values()) + 1):
                raise InputError(f"{where}: {file.path} has {file.num_channels} channel(s), not {needed}")
        if len(set(channels := recording.channels)) < len(channels):
            twice = max(channels, key=channels.count)
            names = " and ".join(source.path.name for source in sources if twice in source.channels)
            raise InputError(f"{where}: two files of {meeting} give channel {twice + 1}: {names}")
        if channels[-1] >= MAX_CHANNELS:
            raise InputError(f"{where}: {meeting} has a channel {channels[-1] + 1}; the limit is {MAX_CHANNELS}")
        return recording

    def _sources(self, files: list[ArrayFile]) -> list[Source]:
        """The files with channel numbers: their own if these leave room for all channels, or else in their order."""
        sources = [Source.of(one.path, one.channels, one.columns) for one in files if isinstance(one.channels, tuple)]
        numbered = sorted(((one.channels, one) for one in files if isinstance(one.channels, int)), key=lambda n: n[0])
        shift, free, last = 0, 0, None
        for number, one in numbered:
            file = self.audio[one.path]
            width = len(one.columns or ()) or (microphones_in(file) if len(files) > 1 else file.num_channels)
            if number != last:
                shift = max(shift, free - number)
            sources.append(Source.of(one.path, range(number + shift, number + shift + width), one.columns))
            free, last = number + shift + width, number
        return sources

    def _refuse_consecutive(self, recording: Recording, where: str) -> None:
        """Refuse the files of one long take, which recorders number as others number microphones."""
        from farfield.audio.array_check import share_no_sound

        if share_no_sound(FileSignal({row: (self.audio[one.path], 0) for row, one in enumerate(recording.sources)})):
            raise InputError(
                f"{where}: {', '.join(one.path.name for one in recording.sources)} share no sound, so they are not "
                f"the microphones of {recording.id}; if they follow each other in time, join them into one file"
            )

    def array(self, meeting: str, seconds: float) -> Recording | None:
        """A meeting's recording. Until converted, it is taken to have one channel a file and to last `seconds`."""
        files = self._listing.arrays.get(meeting, [])
        found = [self._inspect(listed) for listed in files]
        with self._listing.problems.noting():
            if self.pending.intersection(one.path for one in files):
                numbers = (one.channels if isinstance(one.channels, tuple) else (one.channels,) for one in files)
                sources = tuple(Source(one.path, own) for one, own in zip(files, numbers, strict=True))
                return Recording(meeting, sources, SAMPLE_RATE, to_samples(seconds))
            if found and all(found):
                recording = self._recording(meeting, self._sources(files), files[0].where)
                if meeting in self._listing.unsure and len(files) > 1:
                    self._refuse_consecutive(recording, files[0].where)
                return recording
        return None

    def headsets(
        self, meeting: str, worn: dict[str, Headset], seconds: float
    ) -> tuple[Recording, dict[str, int]] | None:
        """The recording, and each speaker's channel in it."""
        widths: dict[Path, int] = {}
        for one in worn.values():
            widths[one.path] = max(widths.get(one.path, 0), one.column + 1)
        firsts = accumulate(widths.values(), initial=0)
        sources = {
            path: Source(path, tuple(range(first, first + widths[path])))
            for path, first in zip(widths, firsts, strict=False)
        }
        channels = {speaker: sources[one.path].channels[one.column] for speaker, one in worn.items()}
        found = [self._inspect(one) for one in worn.values()]
        with self._listing.problems.noting():
            if self.pending.intersection(sources):
                return Recording(meeting, tuple(sources.values()), SAMPLE_RATE, to_samples(seconds)), channels
            if all(found):
                return self._recording(meeting, list(sources.values()), next(iter(worn.values())).where), channels
        return None

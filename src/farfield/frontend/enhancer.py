"""`farfield.Enhancer`: a front-end for recordings outside a corpus."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import ArrayInput, load_array
from farfield.audio.inputs import Audio, AudioInput, PathInput, as_path, read_audio
from farfield.audio.writer import write_wav
from farfield.choices import Device, checked_device
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.files import protect
from farfield.frontend.chain import Frontend, load_frontend
from farfield.frontend.enhance import check_use, default_frontend
from farfield.frontend.given_turns import TurnsInput, given_turns
from farfield.frontend.run import FrontendRun
from farfield.jobs.outputs import atomic_dir
from farfield.jobs.threads import checked_threads, using_threads

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class EnhancedTurn:
    """One turn's audio. Times are seconds."""

    speaker: str
    start: float
    end: float
    samples: np.ndarray = field(repr=False)  # float32 [streams, samples]; of length 0 if it failed
    failure: str | None = None


@dataclass(frozen=True, eq=False)
class Enhancement:
    """What a front-end made of a recording: `samples` for all of it or, if turns were given, `segments`."""

    _whole: np.ndarray | None = field(repr=False)
    segments: tuple[EnhancedTurn, ...] = ()  # in order of time
    sample_rate: int = SAMPLE_RATE

    @property
    def samples(self) -> np.ndarray:
        """float32 [streams, samples], in step with the input."""
        if self._whole is None:
            raise InputError("with turns, each has its own audio; see the `samples` of each of `segments`")
        return self._whole


def _whole_output(run: FrontendRun, streams: int, length: int) -> np.ndarray:
    whole, start = np.empty((streams, length), np.float32), 0
    for chunk in run.chunks():
        whole[:, start : start + chunk.shape[1]] = chunk
        start += chunk.shape[1]
    return whole


def _enhanced_turn(turn: Segment, outcome: np.ndarray | str, streams: int) -> EnhancedTurn:
    start = turn.start / SAMPLE_RATE
    if isinstance(outcome, str):
        return EnhancedTurn(turn.speaker, start, turn.end / SAMPLE_RATE, np.zeros((streams, 0), np.float32), outcome)
    return EnhancedTurn(turn.speaker, start, (turn.start + outcome.shape[1]) / SAMPLE_RATE, outcome)


def _write_turns(run: FrontendRun, turns: Sequence[Segment], out: Path, name: str) -> None:
    with atomic_dir(out) as folder:
        failures = []
        for segment, samples in run.segments(turns):
            if isinstance(samples, str):
                failures.append(f"{segment.id} {samples}\n")
            else:
                write_wav(folder / f"{segment.id}.wav", [samples])
        if len(failures) == len(turns):
            raise InputError(f"{name}: none of its {len(turns)} segments could be enhanced")
        if failures:
            (folder / "failed.txt").write_text("".join(failures), encoding="utf-8")
            log.warning("%d of %d segments failed; see %s", len(failures), len(turns), out / "failed.txt")


def optional_frontend(frontend: Frontend | PathInput | None) -> Frontend | None:
    if not isinstance(frontend, Frontend | str | os.PathLike | None):
        raise InputError(f"the front-end is a name or a YAML file, not a {type(frontend).__name__}")
    return frontend if isinstance(frontend, Frontend | None) else load_frontend(as_path(frontend))


class Enhancer:
    """Turns an array's channels into enhanced audio at 16 kHz. It takes the options of `farfield enhance`.

    Without `frontend`, it is `sdm` for one channel, `gss` with turns, and else `ds8`.
    """

    def __init__(
        self,
        frontend: Frontend | PathInput | None = None,
        *,
        array: ArrayInput | None = None,
        rttm: PathInput | None = None,
        recording: str | None = None,
        device: Device = "auto",
        nj: int | None = None,
    ) -> None:
        self.frontend = optional_frontend(frontend)
        self.array = None if array is None else load_array(array)
        self._rttm, self._recording = rttm, recording
        self._device, self._nj = checked_device(device), checked_threads(nj)

    def __call__(
        self,
        audio: AudioInput,
        sample_rate: float | None = None,
        *,
        turns: TurnsInput | None = None,
        recording: str | None = None,
    ) -> Enhancement:
        """Enhance samples [channels, samples], files, or a Lhotse recording or cut, into memory."""
        with using_threads(self._nj):
            given, segments, frontend = self._read(audio, sample_rate, turns, recording)
            run = FrontendRun(frontend, given.signal, given.name, segments, self.array, self._device)
            if not segments:
                return Enhancement(_whole_output(run, frontend.streams, given.signal.num_samples))
            outcomes = dict(run.segments(segments))
        return Enhancement(None, tuple(_enhanced_turn(one, outcomes[one], frontend.streams) for one in segments))

    def write(
        self,
        audio: AudioInput,
        sample_rate: float | None = None,
        *,
        out: PathInput,
        turns: TurnsInput | None = None,
        recording: str | None = None,
    ) -> None:
        """Write the WAV `out` or, with turns, a folder with a WAV for each. Memory does not grow with the audio."""
        path = as_path(out)
        with using_threads(self._nj):
            given, segments, frontend = self._read(audio, sample_rate, turns, recording)
            rttms = [as_path(one) for one in (turns, self._rttm) if isinstance(one, str | os.PathLike)]
            protect([*given.paths, *rttms], path)
            if not segments and (path.suffix.lower() != ".wav" or path.is_dir()):
                raise InputError(f"{path}: without --rttm the output is one file, whose name ends in .wav")
            beside = path.absolute().parent
            run = FrontendRun(frontend, given.signal, given.name, segments, self.array, self._device, beside)
            if segments:
                _write_turns(run, segments, path, given.name)
            elif (gain := write_wav(path, run.chunks())) != 1:
                log.info("%s: scaled by %+.1f dB to suit 16 bits", path, 20 * np.log10(gain))

    def _read(
        self, audio: AudioInput, sample_rate: float | None, turns: TurnsInput | None, recording: str | None
    ) -> tuple[Audio, list[Segment], Frontend]:
        given = read_audio(audio, sample_rate)
        segments = given_turns(self._rttm if turns is None else turns, given, recording or self._recording)
        channels = given.signal.num_channels
        frontend = self.frontend or load_frontend(default_frontend(channels, bool(segments)))
        check_use(frontend, channels, bool(segments), self.array, given.name)
        return given, segments, frontend

"""`farfield.Transcriber`: from a recording to who said what."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from farfield.audio.geometry import ArrayInput, load_array
from farfield.audio.inputs import Audio, AudioInput, PathInput, as_path, read_audio
from farfield.choices import Device, checked_device
from farfield.decode.hypotheses import Hypotheses
from farfield.diarize.diarizer import Diarizer
from farfield.diarize.method import DiarizationMethod, SpeakerCount, SpeakersInput
from farfield.errors import InputError
from farfield.files import naming_full_disk
from farfield.frontend.chain import Frontend, load_frontend
from farfield.frontend.enhance import check_use, default_frontend
from farfield.frontend.enhancer import optional_frontend
from farfield.frontend.given_turns import TurnsInput, given_turns
from farfield.jobs.threads import checked_threads, using_threads
from farfield.recognisers.finding import find_model
from farfield.recognisers.recogniser import Recognise, Utterances
from farfield.transcribe import DEFAULT_MODEL
from farfield.transcribe.pipeline import Transcription
from farfield.transcribe.transcript import Transcript

log = logging.getLogger(__name__)

_LOADING = Lock()  # threads that share a transcriber load its model once


def _checked_speakers(speakers: SpeakersInput, diarising: bool) -> SpeakerCount:
    if speakers is not None and not diarising:
        raise InputError("--speakers is for finding who speaks; it cannot go with --rttm, turns or --no-diarize")
    return SpeakerCount.parse(speakers)


class Transcriber:
    """Turns recordings into who said what, with word times. It takes the options of `farfield transcribe`.

    The model is loaded when it is first needed, and kept. `scratch` is a folder for temporary files.
    """

    def __init__(
        self,
        model: PathInput = DEFAULT_MODEL,
        *,
        frontend: Frontend | PathInput | None = None,
        language: str | None = None,
        diarize: bool = True,
        speakers: SpeakersInput = None,
        diarizer: DiarizationMethod | PathInput = "default",
        any_sound: bool = False,
        array: ArrayInput | None = None,
        rttm: PathInput | None = None,
        recording: str | None = None,
        device: Device = "auto",
        nj: int | None = None,
        scratch: PathInput | None = None,
    ) -> None:
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"the model is a name, a file or a folder, not a {type(model).__name__}")
        if not isinstance(language, str | None):
            raise InputError(f"the language is a code or a name, such as 'de', not {language!r}")
        self._speakers = _checked_speakers(speakers, diarize and rttm is None)
        self._method = Diarizer(diarizer).method if diarize else None
        self.frontend = optional_frontend(frontend)
        self.array = None if array is None else load_array(array)
        self._rttm, self._recording, self._any_sound = rttm, recording, any_sound
        self._device, self._nj = checked_device(device), checked_threads(nj)
        self._scratch = None if scratch is None else as_path(scratch)
        self._model_name = os.path.expanduser(model)  # noqa: PTH111 (a Path would drop the `./` of a folder)
        self._model = find_model(self._model_name, language)
        self.frontend = self.frontend or self._model.frontend()
        self._loaded: Recognise | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process loads the model for itself."""
        return vars(self) | {"_loaded": None}

    def load(self) -> Recognise:
        """Load the model now, unless that is done."""
        with _LOADING, using_threads(self._nj):
            self._loaded = self._loaded or self._model.load(self._device)
        return self._loaded

    def __call__(
        self,
        audio: AudioInput,
        sample_rate: float | None = None,
        *,
        turns: TurnsInput | None = None,
        recording: str | None = None,
        speakers: SpeakersInput = None,
    ) -> Transcript:
        """Transcribe samples [channels, samples], files, or a Lhotse recording or cut."""
        with using_threads(self._nj):
            given, recording = read_audio(audio, sample_rate), recording or self._recording
            known = given_turns(self._rttm if turns is None else turns, given, recording)
            method = None if known else self._method
            count = self._speakers if speakers is None else _checked_speakers(speakers, method is not None)
            frontend = self._frontend_for(given, bool(known or method))
            with self._pipeline(given, frontend) as pipeline:
                if method:
                    said = pipeline.with_found_turns(method, count)
                else:
                    said = pipeline.with_given_turns(known) if known else pipeline.without_speakers()
        several = len({segment.speaker for segment in said}) > 1
        transcript = Transcript(
            known[0].meeting if known else recording or given.id, tuple(said), bool(known) or several
        )
        self._report(transcript, given.name, frontend)
        return transcript

    @contextmanager
    def _pipeline(self, audio: Audio, frontend: Frontend) -> Iterator[Transcription]:
        if self._scratch:
            self._scratch.mkdir(parents=True, exist_ok=True)
        skips = self._model.recogniser.needs().skips_speech
        with (
            tempfile.TemporaryDirectory(prefix=".tmp-transcribe-", dir=self._scratch) as name,
            naming_full_disk(Path(name)),
        ):
            yield Transcription(
                audio, frontend, self._recognise, skips, self.array, self._device, self._any_sound, Path(name)
            )

    def _report(self, transcript: Transcript, name: str, frontend: Frontend) -> None:
        segments, words = transcript.segments, len(transcript.words)
        if failed := [segment for segment in segments if segment.failed]:
            share = f"{name}: {len(failed)} of {len(segments)} segments"
            log.warning("%s have no usable audio, and so no words; the first is at %.2f s", share, failed[0].start)
        if not (words or self._any_sound):
            log.warning("%s: no words are heard; --any-sound also recognises what seems to be no voice", name)
        by = f" by {len(transcript.speakers)} speaker(s)" if transcript.speakers else ""
        log.info("%s: %d words%s, through %s and %s", name, words, by, frontend.name, self._model_name)

    def _recognise(self, utterances: Utterances) -> Hypotheses:
        return self.load()(utterances)

    def _frontend_for(self, audio: Audio, has_turns: bool) -> Frontend:
        channels = audio.signal.num_channels
        separator = "gss" if self._model.folder else "tracked"  # the recipe's models have heard no post-filter
        frontend = self.frontend or load_frontend(default_frontend(channels, has_turns, separator))
        check_use(frontend, channels, has_turns, self.array, audio.name)
        if (streams := self._model.streams) not in (None, frontend.streams):
            raise InputError(
                f"{self._model_name} hears {streams} stream(s), but {frontend.name} gives {frontend.streams}"
            )
        return frontend

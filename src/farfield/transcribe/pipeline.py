"""Audio files through a front-end and a recogniser. Audio and features wait on disk, so memory stays bounded."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.reader import FileSignal, open_audio
from farfield.choices import Device
from farfield.corpus.manifests import Recording, Segment, Source
from farfield.decode.hypotheses import Word
from farfield.decode.windows import joined, windows
from farfield.errors import InputError
from farfield.files import protect
from farfield.frontend.chain import Frontend, load_frontend
from farfield.frontend.enhance import check_use, enhance_meeting
from farfield.frontend.enhanced import EnhancedAudio
from farfield.frontend.rttm import read_turns
from farfield.frontend.run import check_channels
from farfield.recognisers.finding import FoundModel, find_model
from farfield.recognisers.recogniser import Utterances
from farfield.transcribe.formats import Line, Transcript, check_output, write_transcript
from farfield.transcribe.speech import FRAME, find_speech
from farfield.transcribe.voice import holds_voice, voiced_frames

logger = logging.getLogger(__name__)

_CHUNK = 300 * FRAME
_LONGEST_LINE = 8 * SAMPLE_RATE  # as much as a subtitle holds


def _recording(audio: FileSignal, turns: Sequence[Segment]) -> Recording:
    """Named as in the RTTM file, or by what the files' names share."""
    shared = os.path.commonprefix([path.stem for path in audio.paths]).strip(" ._-")  # noqa: RUF071
    name = turns[0].meeting if turns else re.sub(r"\s", "_", shared) or "recording"
    sources = (Source(path, tuple(c for c in audio.channels if audio.locate(c)[0] == path)) for path in audio.paths)
    return Recording(name, tuple(sources), SAMPLE_RATE, audio.num_samples)


def _stretches_of_speech(audio: EnhancedAudio, recording: Recording, any_sound: bool) -> list[Segment]:
    length = recording.num_samples
    whole = Segment("", recording.id, "", 0, length, "")

    def read(start: int, end: int) -> np.ndarray:
        samples = audio.read(replace(whole, start=start, end=end))
        assert samples is not None
        return samples

    chunks = (read(at, min(at + _CHUNK, length)) for at in range(0, length, _CHUNK))
    spans = find_speech(chunks, length, any_sound or voiced_frames(read, length))
    return [replace(whole, id=str(start), start=start, end=end) for start, end in spans]


def _short_lines(words: list[Word]) -> Iterator[Line]:
    """A line that grows too long ends at the widest pause of its second half."""
    line: list[Word] = []
    for word in words:
        line.append(word)
        if len(line) > 1 and word.end - line[0].start > _LONGEST_LINE:
            cut = max(range(len(line) // 2, len(line)), key=lambda at: line[at].start - line[at - 1].end)
            yield Line(None, line[0].start, line[cut - 1].end, line[:cut])
            line = line[cut:]
    if line:
        yield Line(None, line[0].start, line[-1].end, line)


def _transcribe(
    recording: Recording,
    turns: Sequence[Segment],
    frontend: Frontend,
    model: FoundModel,
    array: ArrayGeometry | None,
    scratch: Path,
    device: Device,
    any_sound: bool,
) -> list[Line]:
    def pieces(segments: Sequence[Segment]) -> list[Segment]:
        return [piece for segment in segments if segment.start < segment.end for piece in windows(segment)]

    segments = [replace(turn, end=min(turn.end, recording.num_samples)) for turn in turns]
    enhance_meeting(frontend, recording, turns, pieces(segments), array, device, scratch)
    audio, heard = EnhancedAudio(scratch), dict[str, list[Word] | None]()
    for piece in [] if any_sound else pieces(segments):
        if (samples := audio.read(piece)) is not None and not holds_voice(samples):
            heard[piece.id] = []
    segments = segments or _stretches_of_speech(audio, recording, any_sound)
    if wanted := [piece for piece in pieces(segments) if piece.id not in heard]:
        heard.update(model.load(device)(Utterances(wanted, audio.read, scratch)))
    else:
        logger.warning(
            "%s: no voice is heard in it; --any-sound lets the recogniser hear it all the same", recording.id
        )
    said = [joined(segment, heard) for segment in segments]
    if not turns:
        return [line for words in said for line in _short_lines(words or [])]
    return [
        Line(one.speaker, one.start, one.end, words or [], words is None)
        for one, words in zip(turns, said, strict=True)
    ]


def transcribe_files(
    audio_paths: Sequence[Path],
    out: Path | Sequence[Path],
    model_name: str = "parakeet",
    frontend_name: str | None = None,
    rttm: Path | None = None,
    array: ArrayGeometry | None = None,
    device: Device = "auto",
    rttm_recording: str | None = None,
    language: str | None = None,
    any_sound: bool = False,
) -> None:
    """Write what is said to each `out`, in the format of its ending: a line for each turn of `rttm`, if it is given."""
    outputs = [out] if isinstance(out, Path) else out
    for path in outputs:
        check_output(path)
        protect([*audio_paths, rttm], path)
    audio, turns = open_audio(audio_paths), read_turns(rttm, audio_paths, rttm_recording) if rttm else []
    if turns and not any(turn.start < min(turn.end, audio.num_samples) for turn in turns):
        raise InputError(f"{rttm}: none of its segments lies in the {audio.num_samples / SAMPLE_RATE:.1f} s of audio")
    recording = _recording(audio, turns)

    def checked(frontend: Frontend) -> Frontend:
        check_use(frontend, audio.num_channels, bool(turns), array, recording.id)
        check_channels(frontend, audio.channels, recording.id)
        return frontend

    # Every fault that can be is told before a model is downloaded.
    usual = "sdm" if audio.num_channels == 1 else "gss" if turns else "ds8"
    frontend = checked(load_frontend(frontend_name or usual))
    model = find_model(model_name, language)
    if not frontend_name and (own := model.frontend()):
        frontend = checked(own)
    if model.streams not in (None, frontend.streams):
        raise InputError(f"{model_name} hears {model.streams} stream(s), but {frontend.name} gives {frontend.streams}")
    for path in outputs:
        path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tmp-transcribe-", dir=outputs[0].absolute().parent) as folder:
        lines = _transcribe(recording, turns, frontend, model, array, Path(folder), device, any_sound)
    if failed := [line for line in lines if line.failed]:
        first = f"the first is at {failed[0].start / SAMPLE_RATE:.2f} s"
        logger.warning("%d of %d segments have no usable audio, and so no words; %s", len(failed), len(lines), first)
    words = sum(len(line.words) for line in lines)
    for path in outputs:
        write_transcript(path, Transcript(recording.id, lines))
        logger.info("%s: %d words, through %s and %s", path, words, frontend.name, model_name)

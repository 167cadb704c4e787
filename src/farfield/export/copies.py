"""WAV copies of the audio files that another tool would not read as we do."""

from dataclasses import replace

import numpy as np
import soundfile

from farfield.audio.reader import AudioFile
from farfield.audio.writer import wav_format
from farfield.corpus.manifests import Source
from farfield.export.material import Exported, file_name

_BLOCK = 1 << 18


def copy_of(part: Exported, meeting: str, source: Source, file: AudioFile, rate: int, frames: int) -> Source:
    """The used columns, with zeros up to `frames`: sample for sample at the file's own rate, or else at 16 kHz."""
    name = f"wav/{file_name(f'{meeting}.{source.channels[0]}.{file.path.stem}')}.wav"
    read, length = (file.read_frames, file.frames) if rate == file.rate else (file.read_unscaled, file.num_samples)
    columns, dtype = list(source.column_of.values()), read(0, 1)[0].dtype
    subtype, kind = "PCM_16" if dtype == np.int16 else "FLOAT", wav_format(frames * len(columns) * dtype.itemsize)
    (part.folder / name).parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(part.folder / name, "w", rate, len(columns), subtype, format=kind) as copy:
        for start in range(0, frames, _BLOCK):
            block = np.zeros((min(_BLOCK, frames - start), len(columns)), dtype)
            if start < (stop := min(start + len(block), length)):
                values, unit = read(start, stop)
                block[: stop - start] = values[columns].T if dtype == np.int16 else values[columns].T * unit
            copy.write(block)
    return replace(source, path=part.final / name, columns=())

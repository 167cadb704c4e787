"""Audio that no file holds as the corpus means it, written once: a mix-down, a Lhotse cut, or a command's output."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import xxhash

from farfield.audio import SAMPLE_RATE
from farfield.audio.reader import inspect_file, open_audio
from farfield.audio.writer import write_wav
from farfield.errors import InputError


class Conversion(NamedTuple):
    kind: Literal["mix", "cut", "command"]
    source: str  # a file, a cut as JSON, or a shell command
    reads: tuple[Path, ...] = ()
    folder: str = ""  # in which a command runs

    @property
    def name(self) -> str:
        return xxhash.xxh3_64_hexdigest(ascii((self.kind, self.source, self.folder)).encode()) + ".wav"

    @property
    def shard(self) -> str:
        """One of 16 folders, each of which is a job."""
        return self.name[0]


def by_shard(conversions: Iterable[Conversion]) -> dict[str, list[Conversion]]:
    shards: dict[str, list[Conversion]] = {}
    for conversion in sorted(conversions):
        shards.setdefault(conversion.shard, []).append(conversion)
    return shards


def _run(command: str, folder: str, target: Path) -> None:
    with target.open("wb") as output:
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-300:]
        raise InputError(f"'{command}' failed with status {done.returncode} in {folder}: {said}")
    try:
        inspect_file(target)
    except InputError as error:
        raise InputError(f"'{command}' gave no audio: {str(error).removeprefix(f'{target}: ')}") from None


def _load_cut(text: str) -> np.ndarray:
    from lhotse.audio.backend import audio_backend
    from lhotse.cut.set import deserialize_cut

    cut = deserialize_cut(json.loads(text))
    try:
        with audio_backend("LibsndfileBackend"):  # others hand a file's name to a shell
            return np.asarray((cut if cut.sampling_rate == SAMPLE_RATE else cut.resample(SAMPLE_RATE)).load_audio())
    except MemoryError, OSError:
        raise
    except Exception as error:
        raise InputError(f"Lhotse cannot load the audio of {cut.id}: {str(error).splitlines()[:1]}") from error


def convert_audio(conversions: Iterable[Conversion], out_dir: Path) -> None:
    """Write each conversion's audio under its `name`."""
    out_dir.mkdir(parents=True, exist_ok=True)
    for conversion in conversions:
        target = out_dir / conversion.name
        if conversion.kind == "command":
            _run(conversion.source, conversion.folder, target)
        elif conversion.kind == "cut":
            write_wav(target, [_load_cut(conversion.source)])
        else:
            chunks = open_audio(Path(conversion.source)).chunks()
            write_wav(target, (chunk.mean(axis=0, keepdims=True) for chunk in chunks))

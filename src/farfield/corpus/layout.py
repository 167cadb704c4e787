"""Where a corpus folder keeps its audio and annotations.

AMI's site has `amicorpus/<id>/audio/`, Kaldi's download `<id>/audio/`, and Lhotse's `wav_db/<id>/audio/`.
"""

import json
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from farfield.corpus.archive import SIMULATION, Archive
from farfield.errors import InputError

ARRAY_FILE = "array.yaml"
_AUDIO_ROOTS = ("", "amicorpus", "wav_db", "AMICorpusMirror/amicorpus")
_AUDIO_NAME = re.compile(r"([^.]+)\.(?:Array1-0([1-8])|Headset-(\d+))\.(?:wav|flac)", re.IGNORECASE)


@dataclass(slots=True)
class MeetingFiles:
    """Audio files by 0-based channel."""

    array: dict[int, Path] = field(default_factory=dict)
    headset: dict[int, Path] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        return [*self.array.values(), *self.headset.values()]


def find_audio(corpus_dir: Path) -> dict[str, MeetingFiles]:
    """The table array's and the headsets' files of each meeting, as absolute paths."""
    meetings: dict[str, MeetingFiles] = {}
    for root in _AUDIO_ROOTS:
        for path in sorted((corpus_dir.resolve() / root).glob("*/audio/*")):
            if match := _AUDIO_NAME.fullmatch(path.name):
                meeting, microphone, headset = match.groups()
                files = meetings.setdefault(meeting, MeetingFiles())
                if microphone:
                    files.array.setdefault(int(microphone) - 1, path)
                else:
                    files.headset.setdefault(int(headset), path)
    return dict(sorted(meetings.items()))


def annotations_inside(corpus_dir: Path) -> Path | None:
    """`annotations/`, else the newest release of the manual annotations, zipped or not."""
    releases = sorted(corpus_dir.glob("ami_public_manual_*"), reverse=True)
    return next(
        (path for path in [corpus_dir / "annotations", *releases] if path.is_dir() or path.suffix == ".zip"), None
    )


def find_annotations(corpus_dir: Path, annotations: Path | None) -> Path:
    if not corpus_dir.is_dir():
        raise InputError(f"{corpus_dir}: no such corpus folder")
    if not (found := annotations or annotations_inside(corpus_dir)):
        raise InputError(f"{corpus_dir}: has no annotations/ and no ami_public_manual_*.zip; give --annotations")
    return found.resolve()


class Simulation(BaseModel):
    version: Literal[1]
    official: dict[str, list[str]]
    rooms: Literal["computed", "measured"] = "computed"
    array: dict[str, Any] | None = None  # that measured the rooms


def read_simulation(corpus_dir: Path | None, archive: Archive | None = None) -> Simulation | None:
    """`simulation.json`, which lies in the corpus folder or travels with the annotations."""
    if corpus_dir and (path := corpus_dir / SIMULATION).is_file():
        content = path.read_bytes()
    elif archive is not None and SIMULATION in archive:
        path, content = archive.where(SIMULATION), archive.read(SIMULATION)
    else:
        return None
    try:
        return Simulation.model_validate_json(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))} {problem['msg']}") from None


def side_files(corpus_dir: Path) -> list[Path]:
    """The optional files that a corpus folder of any kind may hold."""
    return [path for name in (SIMULATION, ARRAY_FILE) if (path := corpus_dir.resolve() / name).is_file()]


def keep_geometry(corpus_dir: Path, simulation: Simulation | None, out_dir: Path) -> None:
    """Store the array's geometry beside the manifests, so that an export carries it on."""
    if (corpus_dir / ARRAY_FILE).is_file():
        shutil.copyfile(corpus_dir / ARRAY_FILE, out_dir / ARRAY_FILE)
    elif simulation and simulation.array and (geometry := simulation.array.get("geometry")):
        (out_dir / ARRAY_FILE).write_text(json.dumps(geometry) + "\n")  # JSON is YAML


def corpus_files(corpus_dir: Path, annotations: Path | None = None) -> list[Path]:
    """Every file that preparation reads."""
    with Archive(find_annotations(corpus_dir, annotations)) as archive:
        files = [*archive.files_on_disk(), *side_files(corpus_dir)]
    for meeting in find_audio(corpus_dir).values():
        files += meeting.paths
    return sorted({file for file in files if file.is_file()})

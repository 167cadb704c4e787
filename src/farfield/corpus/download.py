"""Fetching the parts of AMI that an experiment needs, into AMI's own layout."""

import hashlib
import logging
import math
import shutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import requests
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

from farfield.audio import SAMPLE_RATE
from farfield.corpus import ami
from farfield.corpus.annotations import read_meetings
from farfield.corpus.archive import Archive
from farfield.corpus.layout import MeetingFiles, annotations_inside, find_audio, read_simulation
from farfield.corpus.transfer import NotOnServer, fetch, part_of
from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.jobs.outputs import locked
from farfield.settings import suggest

logger = logging.getLogger(__name__)

RECORD = "download.json"
_RECORD_VERSION = 1
_WAV_HEADER_BYTES = 44
_BYTES_PER_SECOND = 2 * SAMPLE_RATE


@dataclass(frozen=True, slots=True)
class RemoteFile:
    address: str  # below the base URL
    path: Path
    size: int  # estimated bytes


@dataclass(frozen=True, slots=True)
class DownloadPlan:
    """What is left to fetch. Only the annotations name the audio files: until they are here, `files` has just them."""

    files: tuple[RemoteFile, ...]
    size: int  # estimated bytes still to come, audio included
    unavailable: tuple[str, ...] = ()  # wanted files that the server does not have


class _Record:
    """What the server has told us, so that it is not asked again."""

    def __init__(self, out_dir: Path) -> None:
        self.path = out_dir / RECORD
        content = read_record(self.path, _RECORD_VERSION) if self.path.exists() else {}
        self.not_found: list[str] = content.get("not_found", [])
        self.sizes: dict[str, int] = content.get("sizes", {})  # of whole files whose header promises more

    def save(self) -> None:
        write_record(self.path, _RECORD_VERSION, {"not_found": sorted(self.not_found), "sizes": self.sizes})


def _bytes_of(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _promised_bytes(path: Path) -> int | None:
    """The size that a WAV file's header gives; None for a file with no samples or of another kind."""
    if _bytes_of(path) <= _WAV_HEADER_BYTES:
        return None
    with path.open("rb") as file:
        header = file.read(8)
    return 8 + int.from_bytes(header[4:], "little") if header.startswith(b"RIFF") else None


def _is_whole(path: Path, record: _Record) -> bool:
    if path.suffix.lower() == ".flac":
        return _bytes_of(path) > 0
    promised = _promised_bytes(path)
    return promised is not None and _bytes_of(path) >= record.sizes.get(path.name, promised)


def plan_download(
    meetings: Sequence[str] | None,
    array_channels: Sequence[int],
    headsets: bool,
    out_dir: Path,
    annotations: Path | None = None,
    parts: Sequence[str] | None = None,
) -> DownloadPlan:
    """What `download_ami` would fetch. Makes no request and writes nothing."""
    channels = sorted(set(array_channels))
    if wrong := [channel for channel in channels if not 0 <= channel < ami.ARRAY_SIZE]:
        raise InputError(f"array channel {wrong[0]} does not exist; AMI's are numbered 0 to {ami.ARRAY_SIZE - 1}")
    own_zip = out_dir / ami.ANNOTATIONS_ZIP
    source = annotations or annotations_inside(out_dir)
    if source is None or (not annotations and source == own_zip and not zipfile.is_zipfile(own_zip)):
        whole = sum(ami.MEETINGS_IN[part] for part in parts) if parts else ami.MEETING_COUNT
        count = (whole if meetings is None else len(meetings)) * (len(channels) + 4 * headsets)
        file = RemoteFile(f"AMICorpusAnnotations/{ami.ANNOTATIONS_ZIP}", own_zip, ami.ANNOTATIONS_BYTES)
        return DownloadPlan((file,), file.size + count * ami.MEAN_MEETING_SECONDS * _BYTES_PER_SECOND)
    with Archive(source) as archive:
        known = read_meetings(archive)
        simulated = read_simulation(None, archive)
    without_array = ami.WITHOUT_ARRAY if simulated is None else frozenset()
    partition = ami.official_partition(known) if simulated is None else simulated.official
    record, present = _Record(out_dir), find_audio(out_dir)
    files, unavailable = [], []
    for name in known if meetings is None else sorted(set(meetings)):
        if name not in known:
            raise InputError(f"{source}: has no meeting '{name}'; {suggest(name, known)}")
        if parts and not any(name in partition.get(part, ()) for part in parts):
            continue
        here = present.get(name, MeetingFiles())
        wanted = {ami.array_name(channel): here.array.get(channel) for channel in channels}
        for speaker in known[name].speakers if headsets else ():
            wanted[ami.headset_name(speaker.headset)] = here.headset.get(speaker.headset)
        size = round((known[name].seconds or ami.MEAN_MEETING_SECONDS) * _BYTES_PER_SECOND)
        for channel, found in wanted.items():
            relative = f"{name}/audio/{name}.{channel}.wav"
            if found and _is_whole(found, record):
                continue
            if Path(relative).name in record.not_found or (name in without_array and channel.startswith("Array")):
                unavailable.append(Path(relative).name)
            else:
                path = found if found and found.suffix.lower() == ".wav" else out_dir / relative
                files.append(RemoteFile(f"AMICorpusMirror/amicorpus/{relative}", path, size))
    size = sum(max(file.size - (_bytes_of(part_of(file.path)) or _bytes_of(file.path)), 0) for file in files)
    return DownloadPlan(tuple(files), size, tuple(unavailable))


def _zip_problem(path: Path, _length_confirmed: bool, from_ami: bool) -> str | None:
    if from_ami:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if digest != ami.ANNOTATIONS_MD5:
            return f"its MD5 is {digest}, not {ami.ANNOTATIONS_MD5}; if you trust a copy, give it as --annotations"
    return None if zipfile.is_zipfile(path) else "it is not a whole zip file"


def _wav_problem(path: Path, length_confirmed: bool) -> str | None:
    if (promised := _promised_bytes(path)) is None:
        return "it is empty or not a WAV file"
    return None if length_confirmed or _bytes_of(path) >= promised else "it is shorter than its header says"


def _announce(plan: DownloadPlan, what: str, out_dir: Path) -> None:
    size = f"{plan.size / 1e9:.1f} GB" if plan.size >= 1e9 else f"{plan.size / 1e6:.0f} MB"
    logger.info("Downloading %s into %s: about %s", what, out_dir, size)


def _fetch_audio(plan: DownloadPlan, get: Callable[..., None], base_url: str, out_dir: Path) -> None:
    if plan.size > (free := shutil.disk_usage(out_dir).free):
        raise InputError(f"{out_dir}: has {free / 1e9:.1f} GB free, but the download needs {plan.size / 1e9:.1f} GB")
    record = _Record(out_dir)
    # A server that has given us no audio at all is more likely a wrong address, whose 404s must not be remembered.
    trusted = any(_is_whole(path, record) for one in find_audio(out_dir).values() for path in one.paths)
    columns = (*Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task, done = progress.add_task("AMI", total=sum(file.size for file in plan.files)), 0
        for file in plan.files:
            progress.update(task, description=file.path.name)
            try:
                get(file, _wav_problem, lambda have, done=done: progress.update(task, completed=done + have))
            except NotOnServer:
                logger.warning("%s is not on the server (404); delete %s to ask again", file.path.name, record.path)
                record.not_found.append(Path(file.address).name)
            else:
                trusted = True
                if not _is_whole(file.path, record):
                    record.sizes[file.path.name] = _bytes_of(file.path)
            if trusted:
                record.save()
            done += file.size
    if not trusted:
        raise InputError(f"{base_url}: answered 404 for all {len(plan.files)} audio files; check the address")


def download_ami(
    out_dir: Path,
    meetings: Sequence[str] | None,
    array_channels: Sequence[int],
    headsets: bool,
    base_url: str = ami.BASE_URL,
    annotations: Path | None = None,
    parts: Sequence[str] | None = None,
) -> DownloadPlan:
    """Fetch what is missing of the `meetings` that lie in the official `parts`; None is all of either.

    Returns the final plan, which names the unavailable files.
    """
    replan = partial(plan_download, meetings, array_channels, headsets, out_dir, annotations, parts)
    if not (plan := replan()).files:
        return plan
    base_url = base_url.rstrip("/")
    out_dir.mkdir(parents=True, exist_ok=True)
    with locked(out_dir / ".download.lock", "", patience=math.inf), requests.Session() as session:

        def get(file: RemoteFile, problem: Callable[[Path, bool], str | None], report: Callable[[int], None]) -> None:
            fetch(session, f"{base_url}/{file.address}", file.path, problem, report)

        plan = replan()  # another run may have held the lock
        if plan.files and plan.files[0].path.suffix == ".zip":
            _announce(plan, "AMI's annotations and then its audio", out_dir)
            from_ami = base_url.partition("://")[2] == ami.BASE_URL.partition("://")[2]
            get(plan.files[0], partial(_zip_problem, from_ami=from_ami), lambda _: None)
            plan = replan()
        if plan.files:
            _announce(plan, f"{len(plan.files)} audio files", out_dir)
            _fetch_audio(plan, get, base_url, out_dir)
    plan = replan()
    logger.info("The download is complete; %d of the files asked for do not exist", len(plan.unavailable))
    return plan

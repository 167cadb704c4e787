"""A checked corpus, remembered in a work folder until one of its files or folders changes.

The planner needs a few facts before any job runs, and the import job needs the rest. With this, the corpus is read once
for both, and not at all by a rerun. The file is only a cache: if it is damaged or missing, the corpus is read again.
"""

import gzip
import json
import os
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import ArrayGeometry
from farfield.corpus.manifests import (
    UNLABELLED,
    as_recording,
    as_supervision,
    by_meeting,
    parse_recording,
    parse_supervision,
)
from farfield.corpus.own.checks import OwnCorpus, read_corpus
from farfield.corpus.own.conversion import Conversion
from farfield.errors import InputError
from farfield.files import atomic_file

FORMAT_VERSION = 1
SURVEY_FILE, CONVERTED = ".survey.jsonl.gz", "audio"  # beside a work folder's `data`, and in it
_LEAST_WITH_HEADSETS = 0.9  # of the meetings; an experiment that uses headsets drops the others
_CODE = Path(__file__).parents[2]  # another release may read the same files differently
_AS_THEY_ARE = ("without_headset", "parts", "tests", "left_out", "ignored")


@dataclass(frozen=True)
class CorpusSurvey:
    """What planning needs to know."""

    digest: str  # of all that the import takes from the corpus
    seconds: float
    layouts: dict[str, list[int]]  # each set of channels that an array has, under the first such recording
    has_headsets: bool
    without_headset: list[str]  # the first meeting that lacks one, and the speaker
    has_classes: bool
    tests: list[str]  # the test parts, if there are several
    problems: list[str]
    conversions: list[Conversion]
    pending: int

    def check_geometry(self, array: ArrayGeometry, name: str) -> None:
        channels = max((channels[-1] + 1 for channels in self.layouts.values()), default=None)
        if channels and len(array.positions) != channels and not self.pending:
            raise InputError(
                f"{name}: has {len(array.positions)} positions, but the recordings have {channels} channels"
            )


def describe(corpus: OwnCorpus, digest: str = "") -> CorpusSurvey:
    layouts = {tuple(one.channels): name for name, one in reversed(corpus.arrays.items())}
    worn = len(corpus.headsets)
    return CorpusSurvey(
        digest,
        sum(max(one.end for one in own) for own in by_meeting(corpus.segments).values()) / SAMPLE_RATE,
        dict(sorted((name, list(channels)) for channels, name in layouts.items())),
        worn >= _LEAST_WITH_HEADSETS * (worn + len(corpus.without_headset)),
        list(min(corpus.without_headset.items(), default=())),
        any(one.movement != UNLABELLED for one in corpus.segments),
        list(corpus.several_tests),
        corpus.problems,
        corpus.conversions,
        corpus.pending,
    )


def _lines(corpus: OwnCorpus) -> bytes:
    def items() -> Iterable[Any]:
        yield {name: getattr(corpus, name) for name in _AS_THEY_ARE}
        yield from (["segments", as_supervision(one)] for one in corpus.segments)
        for kind in ("arrays", "headsets"):
            yield from ([kind, as_recording(one)] for one in getattr(corpus, kind).values())

    return "\n".join(map(json.dumps, items())).encode()


def _from_lines(lines: bytes) -> OwnCorpus:
    items = map(json.loads, lines.split(b"\n"))
    corpus = OwnCorpus(**next(items))
    for kind, item in items:
        if kind == "segments":
            corpus.segments.append(parse_supervision(item))
        else:
            getattr(corpus, kind)[item["id"]] = parse_recording(item)
    return corpus


def _state(paths: Iterable[str]) -> tuple[str, int]:
    """A hash that changes with any of the files or folders, and the time of the last change."""
    digest, latest = xxhash.xxh3_128(), 0
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 (several times as fast)
            digest.update(b"%d %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            latest = max(latest, status.st_ctime_ns)
        digest.update(b"\n")
    return digest.hexdigest(), latest


class Surveyor:
    """Surveys the corpus in `folder`, for the work folder whose `data` is `data_dir`."""

    def __init__(self, folder: Path, run_commands: bool, data_dir: Path) -> None:
        self._reading, self._store = (folder, run_commands, data_dir / CONVERTED), data_dir.with_name(SURVEY_FILE)
        self._key = repr((FORMAT_VERSION, _CODE, self._reading, Path.cwd()))

    def _remembered(self) -> tuple[dict[str, Any], bytes] | None:
        with suppress(OSError, EOFError, ValueError, zlib.error):
            first, _, rest = gzip.decompress(self._store.read_bytes()).partition(b"\n")
            if (head := json.loads(first))["key"] == self._key and head["state"] == _state(head["watched"])[0]:
                return head["survey"], rest
        return None

    def survey(self, remember: bool) -> CorpusSurvey:
        if known := self._remembered():
            stored = known[0]["conversions"]
            conversions = [Conversion(kind, what, tuple(map(Path, reads)), at) for kind, what, reads, at in stored]
            return replace(CorpusSurvey(**known[0]), conversions=conversions)
        began, corpus = time.time_ns(), read_corpus(*self._reading)
        survey = describe(corpus, xxhash.xxh3_128_hexdigest(lines := _lines(corpus)))
        watched = [*corpus.watched, *map(str, _CODE.rglob("*.py"))]
        state, changed = _state(watched)
        if remember and not corpus.problems and changed < began:
            head = {"key": self._key, "state": state, "watched": watched, "survey": vars(survey)}
            with atomic_file(self._store) as temporary:
                temporary.write_bytes(gzip.compress(json.dumps(head, default=str).encode() + b"\n" + lines, 1))
        return survey

    def corpus(self) -> OwnCorpus:
        return _from_lines(known[1]) if (known := self._remembered()) else read_corpus(*self._reading)

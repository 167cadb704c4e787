"""Training, dev and test sets: the four of Marino and Hain (section 3.1), and the corpus's official partition.

N sets have no overlapped piece and O sets have their natural share; E sets take equally from the movement classes and R
sets in the paper's proportions. Training is the remainder, less whatever shares time with a dev or test piece.
"""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pydantic import Field

from farfield.corpus.manifests import (
    CLASSES,
    PARTS,
    SUPERVISIONS,
    UNLABELLED,
    Segment,
    by_meeting,
    read_segments,
    write_segments,
)
from farfield.corpus.prepare import PrepareSettings, prepare_annotations
from farfield.corpus.spans import Spans
from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION, describe_part
from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.settings import Settings

SetName = Literal["NE", "OE", "NR", "OR", "official"]
# Hours of each class in the paper's Table 2.
PAPER_HOURS = {
    "NE": (1.5, 1.5, 1.5, 1.5),
    "OE": (1.5, 1.5, 1.5, 1.5),
    "NR": (3.6, 1.0, 1.0, 0.4),
    "OR": (4.5, 0.9, 0.5, 0.1),
}
Parts = dict[str, list[Segment]]


class SetSettings(Settings):
    names: tuple[SetName, ...] = ("NE", "OE", "NR", "OR", "official")
    hours: float = Field(default=6.0, gt=0)  # of each test set
    dev_hours: float = Field(default=0.5, gt=0)
    # In place of hours: the least words of each class in an E set. An R set has the same total.
    words_per_class: int | None = Field(default=None, gt=0)
    dev_words: int | None = Field(default=None, gt=0)  # in place of dev_hours; by default, words_per_class
    seed: int = 0
    # One training part for all the drawn sets, which then test on the same pieces as far as their rules allow.
    share_training: bool = False


def _size(segment: Segment, in_words: bool) -> float:
    return len(segment.words) if in_words else segment.seconds / 3600


def _shuffled(pool: list[Segment], salt: str) -> list[Segment]:
    """A seeded order in which pieces that share time stay together.

    Drawing a piece bars those that it overlaps from training, so they are the cheapest ones to draw next. A piece's
    place follows from its own run alone: a change to one meeting leaves the order of the rest as it was.
    """
    keyed = []
    for meeting, segments in by_meeting(pool).items():
        run_end, key = -1, b""
        for segment in segments:
            if segment.start >= run_end:
                key = hashlib.blake2b(f"{salt} {meeting} {segment.start}".encode(), digest_size=8).digest()
            run_end = max(run_end, segment.end)
            keyed.append((key, segment))
    return [segment for _, segment in sorted(keyed, key=lambda pair: pair[0])]


def _take(candidates: list[Segment], amount: float, in_words: bool) -> list[Segment]:
    """The first candidates that reach `amount`, with overlapped pieces at their share of all the candidates."""
    total = sum(_size(segment, in_words) for segment in candidates)
    clean = [segment for segment in candidates if not segment.overlap]
    overlapped = [segment for segment in candidates if segment.overlap]
    overlapped_amount = amount * sum(_size(segment, in_words) for segment in overlapped) / total if total else 0
    taken, size = [], 0.0
    for stratum, goal in ((overlapped, overlapped_amount), (clean, amount)):
        for segment in stratum:
            if size >= goal:
                break
            taken.append(segment)
            size += _size(segment, in_words)
    return taken


def _allowed(name: str, segments: list[Segment]) -> list[Segment]:
    return [segment for segment in segments if name.startswith("O") or not segment.overlap]


def _apart(segments: list[Segment], held_out: Iterable[Segment]) -> list[Segment]:
    """The segments that share no time with a held-out one."""
    spans = {name: Spans((one.start, one.end) for one in group) for name, group in by_meeting(held_out).items()}
    return [one for one in segments if one.meeting not in spans or not spans[one.meeting].shared(one.start, one.end)]


def _class_weights(name: str, pool: list[Segment]) -> dict[str, float]:
    """The paper's proportions for its classes; other classes are equal in an E set and as they come in an R set."""
    labels = {segment.movement for segment in pool}
    if labels & set(CLASSES):
        return dict(zip(CLASSES, PAPER_HOURS[name], strict=True))
    own = sorted(labels - {UNLABELLED}) or [UNLABELLED]
    if name.endswith("E") or len(own) == 1:
        return dict.fromkeys(own, 1.0)
    return {label: sum(one.seconds for one in pool if one.movement == label) for label in own}


def _draw_test(name: str, order: list[Segment], settings: SetSettings, notes: list[str]) -> list[Segment]:
    in_words = settings.words_per_class is not None
    weights = _class_weights(name, order)
    total = len(weights) * settings.words_per_class if settings.words_per_class else settings.hours
    wanted = {label: total * weight / sum(weights.values()) for label, weight in weights.items()}
    allowed = _allowed(name, order)
    candidates = {label: [segment for segment in allowed if segment.movement == label] for label in wanted}
    there = {label: sum(_size(segment, in_words) for segment in group) for label, group in candidates.items()}
    scarcest = min(wanted, key=lambda label: there[label] / wanted[label])
    if not there[scarcest]:
        kind = "speech" if name.startswith("O") else "speech free of overlap"
        raise InputError(f"cannot draw {name}: the corpus has no {scarcest} {kind}; add meetings or use 'official'")
    scale = min(1.0, there[scarcest] / wanted[scarcest])
    if scale < 1:
        found, asked = (f"{n:,.0f} words" if in_words else f"{n:.3f} h" for n in (there[scarcest], wanted[scarcest]))
        amount = "amount" if name.endswith("E") else "share"
        notes.append(f"{scarcest} has {found} of the {asked} wanted; took the same smaller {amount} from every class")
    return [segment for label in wanted for segment in _take(candidates[label], scale * wanted[label], in_words)]


def _draw(
    names: Sequence[str], pool: list[Segment], settings: SetSettings, notes: dict[str, list[str]]
) -> dict[str, Parts]:
    """Sets with one training part between them."""
    salt = f"{settings.seed} {'shared' if settings.share_training else names[0]}"
    order = _shuffled(pool, salt)
    tests = {name: _draw_test(name, order, settings, notes[name]) for name in names}
    rest = _apart(pool, (segment for test in tests.values() for segment in test))
    # An order of its own, or dev would begin with the classes that the tests took least from.
    order = _shuffled(rest, f"{salt} dev")
    dev_words = settings.dev_words or settings.words_per_class
    devs = {name: _take(_allowed(name, order), dev_words or settings.dev_hours, bool(dev_words)) for name in names}
    train = _apart(rest, (segment for dev in devs.values() for segment in dev))
    for name in names:
        if not train or not devs[name]:
            raise InputError(f"{name}: its test part leaves too little for training and dev; ask for smaller sets")
        if len(names) > 1:
            notes[name].append(f"shares its training part with {', '.join(other for other in names if other != name)}")
    return {name: {"train": train, "dev": devs[name], "test": tests[name]} for name in names}


def _official(segments: list[Segment], corpus: dict[str, Any]) -> Parts:
    """A part may be empty. AMI's are whole meetings; those of an imported corpus may share them."""
    if "official_segments" not in corpus:
        meetings = by_meeting(segments)
        return {part: [one for meeting in corpus["official"][part] for one in meetings[meeting]] for part in PARTS}
    by_id = {segment.id: segment for segment in segments}
    parts = {part: [by_id[name] for name in corpus["official_segments"][part]] for part in PARTS}
    return parts | {"train": _apart(parts["train"], parts["dev"] + parts["test"])}


def make_sets(prepared_dir: Path, settings: SetSettings, out_dir: Path) -> dict[str, Any]:
    """Write `<set>/{train,dev,test}.jsonl.gz` and `summary.json`, whose content is also returned.

    Each of several test parts is a set too, with the training and dev parts of `official`.
    """
    corpus = read_record(prepared_dir / SUMMARY, SUMMARY_VERSION)
    segments = read_segments(prepared_dir / SUPERVISIONS)
    left_out = set(corpus["outside_paper_sets"])
    if corpus["simulated"]:
        left_out.update(corpus["official"]["dev"], corpus["official"]["test"])
    pool = [segment for segment in segments if segment.meeting not in left_out]
    drawn = [name for name in PAPER_HOURS if name in settings.names]
    notes: dict[str, list[str]] = {name: [] for name in settings.names}
    sets = {"official": _official(segments, corpus)} if "official" in settings.names else {}
    if "official" in notes:
        notes["official"] += corpus.get("official_notes", ())
        for name, members in corpus.get("test_parts", {}).items():
            own = set(members)
            sets[name] = sets["official"] | {"test": [one for one in sets["official"]["test"] if one.id in own]}
            notes[name] = notes["official"]
    for names in [drawn] if settings.share_training and drawn else [[name] for name in drawn]:
        sets |= _draw(names, pool, settings, notes)

    summary: dict[str, Any] = {**{key: corpus[key] for key in ("simulated", "rooms") if key in corpus}, "sets": {}}
    for name in notes:
        for part, members in sets[name].items():
            ordered = (segment for group in by_meeting(members).values() for segment in group)
            write_segments(out_dir / name / f"{part}.jsonl.gz", ordered)
        summary["sets"][name] = {**{part: describe_part(sets[name][part]) for part in PARTS}, "notes": notes[name]}
    write_record(out_dir / SUMMARY, SUMMARY_VERSION, summary)
    return summary


def make_sets_from_annotations(
    annotations: Path, preparation: PrepareSettings, settings: SetSettings, out_dir: Path
) -> tuple[dict[str, Any], dict[str, Any]]:
    """`make_sets` without audio. Returns the corpus's summary, kept as `corpus.json`, and the sets'."""
    with TemporaryDirectory(dir=out_dir) as name:
        corpus = prepare_annotations(annotations, preparation, prepared := Path(name))
        shutil.copy(prepared / SUMMARY, out_dir / "corpus.json")
        return corpus, make_sets(prepared, settings, out_dir)

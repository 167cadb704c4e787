"""The timelines of simulated meetings as AMI's XML."""

from pathlib import Path
from typing import get_args
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from farfield.corpus.archive import MEETINGS, SIMULATION
from farfield.files import write_record
from farfield.simulate.records import PUNCTUATION, TIMELINE_FILE, Part, PlannedTurn, Span, Timeline

_ROLES = ("PM", "ID", "UI", "ME", "ME")


def _root(name: str) -> Element:
    return Element("nite:root", {"nite:id": name, "xmlns:nite": "http://nite.sourceforge.net/"})


def _add(parent: Element, tag: str, name: str, **attributes: str | float) -> Element:
    texts = {key: str(round(value, 3) if isinstance(value, float) else value) for key, value in attributes.items()}
    return SubElement(parent, tag, {"nite:id": name, **texts})


def _write(path: Path, root: Element) -> None:
    indent(root, "   ")
    text = f'<?xml version="1.0" encoding="ISO-8859-1" standalone="yes"?>\n{tostring(root, "unicode")}\n'
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.replace(" />", "/>").encode("iso-8859-1", "xmlcharrefreplace"))


def _write_speech(out_dir: Path, prefix: str, headset: int, turns: list[PlannedTurn]) -> None:
    words, segments = _root(f"{prefix}.words"), _root(f"{prefix}.segs")
    for number, turn in enumerate(turns, start=1):
        first = len(words)
        for token, start, end in turn.tokens:
            marks = {"punc": "true"} if token in PUNCTUATION else {}
            _add(words, "w", f"{prefix}.words{len(words)}", starttime=start, endtime=end, **marks).text = token
        times = {"transcriber_start": turn.start, "transcriber_end": turn.end}
        segment = _add(segments, "segment", f"{prefix}.sync.{number}", channel=headset, **times)
        reach = "..".join(f"id({prefix}.words{index})" for index in sorted({first, len(words) - 1}))
        SubElement(segment, "nite:child", href=f"{prefix}.words.xml#{reach}")
    _write(out_dir / "words" / f"{prefix}.words.xml", words)
    _write(out_dir / "segments" / f"{prefix}.segments.xml", segments)


def _write_spans(folder: Path, prefix: str, tag: str, spans: list[Span] | None) -> None:
    if spans is not None:
        root = _root(f"{prefix}.{tag}")
        for number, (label, start, end) in enumerate(spans, start=1):
            _add(root, tag, f"{prefix}.{tag}.{number}", starttime=start, endtime=end, type=label)
        _write(folder / f"{prefix}.{tag}.xml", root)


def write_annotations(meeting_dirs: list[Path], out_dir: Path) -> None:
    """Fill `out_dir` with the annotations of rendered meetings, and simulation.json, which marks them as simulated."""
    meetings = _root("meet.00")
    official: dict[str, list[str]] = {part: [] for part in get_args(Part)}
    measured = {}
    for number, folder in enumerate(sorted(meeting_dirs, key=lambda folder: folder.name), start=1):
        timeline = Timeline.read(folder / TIMELINE_FILE)
        if timeline.measured:
            measured = {"rooms": "measured", "array": timeline.measured.model_dump(mode="json")}
        if timeline.part:
            official[timeline.part].append(timeline.id)
        about = {"type": "scenario", "observation": timeline.id, "description": "Simulated meeting"}
        meeting = _add(meetings, "meeting", f"meet_{number}", **about, duration=timeline.seconds)
        for index, talker in enumerate(timeline.talkers):
            who = {"nxt_agent": talker.agent, "global_name": talker.name, "role": _ROLES[index % len(_ROLES)]}
            _add(meeting, "speaker", f"{timeline.id}_{index + 1}", channel=talker.headset, **who)
            prefix = f"{timeline.id}.{talker.agent}"
            _write_speech(out_dir, prefix, talker.headset, [turn for turn in timeline.turns if turn.talker == index])
            _write_spans(out_dir / "movement", prefix, "movement", talker.movement)
            _write_spans(out_dir / "headGesture", prefix, "head", talker.head)
    _write(out_dir / MEETINGS, meetings)
    write_record(out_dir / SIMULATION, 1, {"simulated": True, "official": official, **measured})

"""AMI's NXT annotations: meetings, speakers, words, transcriber segments, movement and head gestures."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

from farfield.corpus.archive import MEETINGS, NITE, Archive
from farfield.corpus.faults import Faults
from farfield.corpus.text import normalise
from farfield.errors import InputError

MAX_SECONDS = 86_400
LONG_SECONDS = 30
_ID = f"{NITE}id"
_REFERENCE = re.compile(r"id\(([^)]*)\)")


@dataclass(frozen=True, slots=True)
class Speaker:
    name: str
    agent: str  # the letter in the names of this speaker's annotation files
    headset: int


@dataclass(frozen=True, slots=True)
class AnnotatedMeeting:
    id: str
    seconds: float | None
    speakers: tuple[Speaker, ...]


class Token(NamedTuple):
    """An element of a words file. Noises and punctuation have no words; times are seconds, None where unknown."""

    words: tuple[str, ...]
    punctuation: str = ""
    span: tuple[float, float] | None = None


class AnnotatedTurn(NamedTuple):
    """A transcriber's segment."""

    start: float
    end: float
    tokens: list[Token]


class Event(NamedTuple):
    start: float
    end: float
    type: str


@dataclass(frozen=True, slots=True)
class AnnotatedSpeaker:
    """All that is annotated for one speaker in one meeting."""

    speaker: Speaker
    tokens: list[Token]
    turns: list[AnnotatedTurn]
    movement: list[Event]
    head: list[Event]


def read_meetings(archive: Archive) -> dict[str, AnnotatedMeeting]:
    def attribute(element: Element, key: str, pattern: str = r"\w[\w-]*") -> str:
        # These values become parts of file names and addresses.
        if not re.fullmatch(pattern, value := element.get(key, "").strip()):
            raise InputError(f"{archive.where(MEETINGS)}: a <{element.tag}> has the unusable {key} '{value}'")
        return value

    meetings = {}
    for element in archive.elements(MEETINGS):
        if element.tag != "meeting":
            continue
        speakers = (
            Speaker(
                attribute(one, "global_name"), attribute(one, "nxt_agent"), int(attribute(one, "channel", r"\d\d?"))
            )
            for one in element.iter("speaker")
        )
        name = attribute(element, "observation")
        if name in meetings:
            raise InputError(f"{archive.where(MEETINGS)}: lists {name} twice")
        seconds = _seconds(element, "duration", archive, MEETINGS)
        meetings[name] = AnnotatedMeeting(name, seconds, tuple(sorted(speakers, key=lambda speaker: speaker.agent)))
    return dict(sorted(meetings.items()))


def _seconds(element: Element, key: str, archive: Archive, file: str) -> float | None:
    if not (text := element.get(key)):
        return None
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not -MAX_SECONDS <= seconds <= MAX_SECONDS:
        raise InputError(f"{archive.where(file)}: {element.get(_ID)} has {key}='{text}'; expected seconds within a day")
    return max(seconds, 0.0)


class _TrackReader:
    def __init__(self, archive: Archive, meeting: str, speaker: Speaker, faults: Faults) -> None:
        self.archive, self.meeting, self.speaker, self.faults = archive, meeting, speaker, faults

    def file(self, folder: str, kind: str = "") -> str:
        return f"{folder}/{self.meeting}.{self.speaker.agent}.{kind or folder}.xml"

    def count(self, fault: str, times: int = 1) -> None:
        self.faults.count(fault, self.meeting, times)

    def span(self, element: Element, file: str, start: str, end: str) -> tuple[float, float] | None:
        first, last = _seconds(element, start, self.archive, file), _seconds(element, end, self.archive, file)
        return None if first is None or last is None else (first, last)

    def token(self, element: Element, file: str) -> Token:
        if element.tag != "w":
            self.count(f"<{element.tag}> mark")
            return Token(())
        written = element.text or ""
        if not (words := normalise(written)):
            return Token((), written.strip())
        if "_" in written:
            self.count("word with spelled letters")
        if element.get("trunc") == "true":
            self.count("truncated word")
        span = self.span(element, file, "starttime", "endtime")
        if span is None:
            self.count("word without times")
        elif span[1] <= span[0]:
            self.count("word of zero length" if span[1] == span[0] else "word of negative length")
            span = None
        return Token(words, "", span)

    def turns(self, tokens: list[Token], positions: dict[str | None, int]) -> list[AnnotatedTurn]:
        file, turns = self.file("segments"), []
        unused = {position for position, token in enumerate(tokens) if token.words}
        for element in self.archive.elements(file):
            name = element.get(_ID, self.meeting)
            ranges = [
                [positions.get(key, -1) for key in _REFERENCE.findall(child.get("href", ""))] for child in element
            ]
            if not all(ends and min(ends) >= 0 for ends in ranges):
                self.faults.drop("refers to words that are not in the words file", name, 0)
                continue
            members = [position for ends in ranges for position in range(ends[0], ends[-1] + 1)]
            unused.difference_update(members)
            own = [tokens[position] for position in members]
            span = self.span(element, file, "transcriber_start", "transcriber_end")
            if span is None or span[1] <= span[0]:
                self.count("segment that ends before it starts" if span else "segment without times")
                timed = [token.span for token in own if token.span]
                span = (min(start for start, _ in timed), max(end for _, end in timed)) if timed else None
            if not (words := sum(len(token.words) for token in own)):
                self.count("segment with only noises or punctuation")
            elif span is None:
                self.faults.drop("neither it nor its words have usable times", name, words)
            else:
                self.count(f"segment over {LONG_SECONDS} s", span[1] - span[0] > LONG_SECONDS)
                turns.append(AnnotatedTurn(*span, own))
        if unused:
            lost = sum(len(tokens[position].words) for position in unused)
            self.faults.drop("words that belong to no segment", f"{self.meeting}.{self.speaker.agent}", lost)
        return turns

    def events(self, file: str) -> list[Event]:
        events = []
        for element in self.archive.elements(file):
            span = self.span(element, file, "starttime", "endtime")
            if span and span[0] < span[1]:
                events.append(Event(*span, element.get("type", "")))
            else:
                self.count("movement or gesture without usable times")
        return sorted(events)

    def read(self) -> AnnotatedSpeaker:
        file = self.file("words")
        elements = self.archive.elements(file)
        if not elements:
            self.count("empty words file" if file in self.archive else "missing words file")
        tokens = [self.token(element, file) for element in elements]
        turns = self.turns(tokens, {element.get(_ID): position for position, element in enumerate(elements)})
        movement, head = self.events(self.file("movement")), self.events(self.file("headGesture", "head"))
        return AnnotatedSpeaker(self.speaker, tokens, turns, movement, head)


def read_tracks(archive: Archive, meeting: AnnotatedMeeting, faults: Faults) -> list[AnnotatedSpeaker]:
    speakers = meeting.speakers
    faults.count("more than four speakers", meeting.id, len(speakers) > 4)
    faults.count("fewer than four speakers", meeting.id, len(speakers) < 4)
    moved = any(speaker.agent != chr(ord("A") + speaker.headset) for speaker in speakers)
    faults.count("agent letter is not the headset number", meeting.id, moved)
    for agent in sorted(set("ABCDE") - {speaker.agent for speaker in speakers}):
        if (file := f"words/{meeting.id}.{agent}.words.xml") in archive:
            if any(element.tag == "w" for element in archive.elements(file)):
                raise InputError(f"{archive.where(file)}: has words, but {MEETINGS} lists no speaker {agent}")
            faults.count("empty words file", meeting.id)
    return [_TrackReader(archive, meeting.id, speaker, faults).read() for speaker in speakers]

"""Plans for a corpus's meetings, from any of the three sources of speech."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.ami import ARRAY_SIZE, MEAN_MEETING_SECONDS, official_partition
from farfield.corpus.annotations import AnnotatedMeeting, read_meetings
from farfield.corpus.archive import Archive
from farfield.errors import InputError
from farfield.lang.dictionary import cmu_dictionary
from farfield.settings import suggest
from farfield.simulate import conversation, recorded, replay
from farfield.simulate.casts import recorded_casts
from farfield.simulate.ipa import to_ipa
from farfield.simulate.motion import BOARD_SECTOR
from farfield.simulate.records import PUNCTUATION, MeetingPlan, Part, Room, Seat, Talker, Utterance, Voice
from farfield.simulate.responses import MeasuredRooms, response_files
from farfield.simulate.sentences import SentenceGenerator
from farfield.simulate.settings import SimulationSettings
from farfield.simulate.voices import estimate_seconds, voice_files

log = logging.getLogger(__name__)

SERIES = ("ES", "IS", "TS")  # a meeting id's first letter names its site, and a site has one room
_TABLE_HEIGHT = 0.78
_MEETING_PER_SPEECH = 1.1  # a generated meeting's length for each second of speech, roughly


@dataclass(frozen=True)
class _Content:
    """What a source of speech contributes to a plan."""

    id: str
    part: Part | None
    talkers: list[Talker]
    utterances: list[Utterance]


def _spread(settings: SimulationSettings, purpose: str, index: int, bounds: tuple[float, float]) -> float:
    """A random value within `bounds`. Golden-ratio steps make any few neighbours in `index` cover the range."""
    share = (settings.rng(purpose).random() + index * (np.sqrt(5) - 1) / 2) % 1
    return round(bounds[0] + share * (bounds[1] - bounds[0]), 3)


def _room(settings: SimulationSettings, site: str) -> Room:
    rng = settings.rng("room", site)
    seated = settings.seated_distance[1] + 0.5
    standing = max(settings.standing_distance[1] + 0.3, seated)
    half_width = max(seated, standing * np.sin(BOARD_SECTOR) + 0.2)
    x, ahead, y, beside = np.array([seated, standing, half_width, half_width]) + rng.uniform(0.1, 0.9, 4)
    size = np.round([x + ahead, y + beside, rng.uniform(2.6, 3.1)], 2)
    fan = np.round([x + rng.uniform(-1, 0), y + rng.uniform(-0.6, 0.6), size[2] - 0.35], 2)  # a hanging projector's
    number = next((number for number, series in enumerate(SERIES) if series[0] == site), len(SERIES))
    rt60 = _spread(settings, "rt60", number, settings.rt60)
    return Room(size=tuple(size), rt60=rt60, array_centre=(round(x, 2), round(y, 2), _TABLE_HEIGHT), fan=tuple(fan))


def _voice(settings: SimulationSettings, number: int) -> Voice:
    """The corpus's talker `number`. Talkers who share a model get warps that lie well apart."""
    variant, model = divmod(number, len(settings.voices))
    name = settings.voices[model]
    return Voice(
        name=str(Path(name).resolve()) if name.endswith(".onnx") else name,
        warp=_spread(settings, f"warp {model}", variant, (0.9, 1.1)),
        tempo=_spread(settings, "tempo", number, (0.92, 1.12)),
    )


def _generated(
    settings: SimulationSettings, number: int, part: Part, cast: list[tuple[str, Voice | None, list[Utterance]]]
) -> _Content:
    talkers = [
        Talker(name=name, agent=chr(ord("A") + index), headset=index, voice=voice)
        for index, (name, voice, _) in enumerate(cast)
    ]
    utterances = conversation.arrange([own for *_, own in cast], settings, settings.rng("order", number))
    return _Content(f"{SERIES[number % len(SERIES)]}{9001 + number}a", part, talkers, utterances)


def _synthetic_sizes(settings: SimulationSettings) -> list[tuple[Part, float]]:
    """Each meeting's part and its seconds of speech."""
    part: Part = "test" if settings.test_only else "train"
    sizes: list[tuple[Part, float]] = [(part, 60 * settings.speech_minutes / settings.meetings)] * settings.meetings
    if settings.official:
        sizes += [("dev", 60 * settings.official_minutes), ("test", 60 * settings.official_minutes)]
    if settings.unheard_minutes:
        sizes.append(("test", 60 * settings.unheard_minutes))
    return sizes


def _from_sentences(settings: SimulationSettings) -> Iterator[_Content]:
    sentences, dictionary = SentenceGenerator(settings.seed), cmu_dictionary()
    sounds = {word: to_ipa(word, dictionary[word][0]) for word in sentences.vocabulary} | {p: p for p in PUNCTUATION}
    count = settings.talkers_per_meeting
    for number, (part, seconds) in enumerate(_synthetic_sizes(settings)):
        cast: list[tuple[str, Voice | None, list[Utterance]]] = []
        for talker in range(number * count, (number + 1) * count):
            voice, own, left = _voice(settings, talker), list[Utterance](), seconds / count
            while not own or left > own[-1].seconds / 2:
                tokens = sentences.draw()
                ipa = tuple(sounds[token] for token in tokens)
                own.append(Utterance(tokens=tokens, ipa=ipa, seconds=round(estimate_seconds(ipa) / voice.tempo, 2)))
                left -= own[-1].seconds
            cast.append((f"SIM{talker + 1:03d}", voice, own))
        yield _generated(settings, number, part, cast)


def _from_recordings(settings: SimulationSettings, folder: Path) -> Iterator[_Content]:
    taken: dict[str, str] = {}
    for number, (part, speakers) in enumerate(recorded_casts(settings, folder)):
        cast: list[tuple[str, Voice | None, list[Utterance]]] = []
        for speaker, own in speakers.items():
            name = re.sub(r"\W", "_", speaker)  # it becomes part of segment ids and file names
            if taken.setdefault(name, speaker) != speaker:
                raise InputError(f"{folder}: speakers {speaker} and {taken[name]} differ only in punctuation")
            cast.append((name, None, own))
        yield _generated(settings, number, part, cast)


def _chosen(settings: SimulationSettings, archive: Archive) -> list[AnnotatedMeeting]:
    meetings = read_meetings(archive)
    for name in settings.replay:
        if name not in meetings:
            raise InputError(f"{archive.path}: has no meeting {name} to replay; {suggest(name, meetings)}")
    return [meeting for name, meeting in meetings.items() if name in settings.replay or not settings.replay]


def _from_annotations(settings: SimulationSettings, annotations: Path) -> Iterator[_Content]:
    with Archive(annotations) as archive:
        everyone = sorted({who.name for meeting in read_meetings(archive).values() for who in meeting.speakers})
        meetings = _chosen(settings, archive)
        partition = official_partition(meeting.id for meeting in meetings)
        parts: tuple[Part, ...] = ("train", "dev", "test")
        for meeting in meetings:
            talkers, utterances, unsaid = replay.read_meeting(archive, meeting)
            if unsaid:
                log.warning("%s: left out %d words that cannot be sounded out", meeting.id, unsaid)
            talkers = [one.model_copy(update={"voice": _voice(settings, everyone.index(one.name))}) for one in talkers]
            yield _Content(
                meeting.id, next((p for p in parts if meeting.id in partition[p]), None), talkers, utterances
            )


def _check_sources(speech: Path | None, annotations: Path | None) -> None:
    if speech and annotations:
        raise InputError("give --speech or --annotations, not both: recorded speech cannot say the annotations' words")


def _seated(content: _Content, seats: list[Seat]) -> _Content:
    """A response holds for one pose, so nobody moves, and no movement is annotated."""
    talkers = [
        talker.model_copy(update={"seat": seat, "movement": None, "head": None})
        for talker, seat in zip(content.talkers, seats, strict=True)
    ]
    return replace(content, talkers=talkers)


def plan_corpus(
    settings: SimulationSettings,
    speech: Path | None,
    annotations: Path | None,
    out_dir: Path,
    responses: Path | None = None,
) -> None:
    """Write `out_dir/<id>.json` for each meeting, and fetch the voices that rendering them will need."""
    _check_sources(speech, annotations)
    if measured := MeasuredRooms(responses) if responses else None:
        log.info("%s", measured.describe())
        settings = settings.model_copy(update={"class_shares": (1.0, 0.0, 0.0, 0.0)})
    if speech:
        contents = _from_recordings(settings, speech)
    else:
        for name in settings.voices:
            voice_files(name)
        contents = _from_annotations(settings, annotations) if annotations else _from_sentences(settings)
    for number, content in enumerate(contents):
        if measured:
            content = _seated(content, measured.seats(number, len(content.talkers), settings.rng("seats", number)))
        plan = MeetingPlan(
            **vars(content),
            seed=int(settings.rng("render", content.id).integers(2**31)),
            room=measured.array if measured else _room(settings, content.id[0]),
            snr_db=_spread(settings, "snr", number, settings.snr_db),
            overlap=None if annotations else settings.overlap,
            seated_distance=settings.seated_distance,
            standing_distance=settings.standing_distance,
        )
        plan.write(out_dir / f"{plan.id}.json")


def plan_inputs(speech: Path | None, annotations: Path | None, responses: Path | None = None) -> list[Path]:
    """The files that planning reads."""
    _check_sources(speech, annotations)
    files = response_files(responses) if responses else []
    if annotations:
        with Archive(annotations) as archive:
            return files + archive.files_on_disk()
    return files + (recorded.speech_files(speech) if speech else [])


def estimated_bytes(settings: SimulationSettings, speech: Path | None, annotations: Path | None) -> int:
    """Roughly the disk that the rendered corpus takes."""
    _check_sources(speech, annotations)
    if annotations:
        with Archive(annotations) as archive:
            sizes = [(one.seconds or MEAN_MEETING_SECONDS, len(one.speakers)) for one in _chosen(settings, archive)]
    elif speech:
        casts = [cast.values() for _, cast in recorded_casts(settings, speech)]
        sizes = [(_MEETING_PER_SPEECH * sum(one.seconds for own in cast for one in own), len(cast)) for cast in casts]
    else:
        count = settings.talkers_per_meeting
        sizes = [(_MEETING_PER_SPEECH * seconds, count) for _, seconds in _synthetic_sizes(settings)]
    return round(sum(2 * SAMPLE_RATE * seconds * (ARRAY_SIZE + 2 * talkers) for seconds, talkers in sizes))

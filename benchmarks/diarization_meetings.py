"""Meetings on which diarisation is measured.

Each is a folder with `<id>.wav`, `<id>.rttm`, `<id>.stm`, and each talker's power in each frame in `powers.npy`. The
weights are fitted on the part `tune`, which shares no recorded talker or room with the others. Faults are studied on
`dev`, and `test` has its talkers and rooms in other meetings. Replays share the five synthetic voices.
"""

import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.audio.reader import open_audio
from farfield.frontend.rttm import read_rttm
from farfield.score.counting.speakers import DER_PARTS, Speech, diarization_errors
from farfield.simulate import conversation
from farfield.simulate.planning import plan_corpus
from farfield.simulate.recorded import read_speech
from farfield.simulate.records import PUNCTUATION, TIMELINE_FILE, MeetingPlan, Seat, Span, Talker, Timeline, Utterance
from farfield.simulate.render import render_meeting
from farfield.simulate.responses import MeasuredRooms
from farfield.simulate.settings import SimulationSettings

Turn = tuple[str, float, float]  # speaker, start and end in seconds

PARTS = {"tune": 1000, "dev": 2000, "test": 4000}  # with their first seeds
KINDS = {"seated": 10, "seats": 10, "walking": 10, "replayed": 3}  # with the number of meetings
REPLAYED = {
    "tune": ("ES2008b", "IS1003b", "TS3005b"),
    "dev": ("ES2004c", "IS1009b", "TS3003d"),
    "test": ("ES2011c", "IS1008b", "TS3004c"),
}
REPLAY_SECONDS = 150
LONG_SECONDS = {"long": 1500, "restless": 600}  # of two more kinds: like `seats`, and with every class of movement
POWER_HOP = 256  # samples in each of the frames of `powers.npy`, whose second is centred on sample 0
_CLASS_SHARES = {"walking": (0.15, 0.15, 0.2, 0.5), "restless": (0.25, 0.25, 0.25, 0.25)}
_AGAIN = "_moved"  # ends the name of a talker in a second seat


@cache
def _talkers(data: Path, part: str) -> dict[str, list[Utterance]]:
    """Half of the talkers. Those of dev-clean are not for `tune`."""
    speech, held_out = read_speech(data / "librispeech")
    names = sorted(speech, key=lambda name: (name in held_out, name))
    return {name: speech[name] for name in np.array_split(names, 2)[part != "tune"].tolist()}


def _speech(own: list[Utterance], seconds: float, rng: np.random.Generator) -> list[Utterance]:
    """Of the talker's shorter utterances, since turns in meetings are shorter than a reader's."""
    pool, chosen = sorted(own, key=lambda one: one.seconds)[: max(12, len(own) // 3, round(seconds / 10))], []
    while seconds > 2:
        for index in rng.permutation(len(pool)):
            if seconds > 2:
                chosen.append(pool[index])
                seconds -= pool[index].seconds
    return chosen


def _planned(settings: SimulationSettings, speech: Path | None, annotations: Path | None) -> MeetingPlan:
    with tempfile.TemporaryDirectory() as folder:
        plan_corpus(settings, speech, annotations, Path(folder))
        return MeetingPlan.read(next(Path(folder).iterdir()))


def _in_one_direction(seat: Seat) -> Seat:
    """The same bearing at the other distance."""
    old, new = ("near", "far") if "near" in seat.path.name else ("far", "near")
    return Seat(path=seat.path.with_name(seat.path.name.replace(old, new)), channels=seat.channels)


def _change_seats(plan: MeetingPlan, one: int, other: int) -> MeetingPlan:
    """Half way through, two talkers take each other's seat."""
    talkers, utterances = list(plan.talkers), list(plan.utterances)
    half = next(at for at in range(len(utterances) // 2, len(utterances)) if not utterances[at].interrupts)
    for mover, host in ((one, other), (other, one)):
        update = {"name": talkers[mover].name + _AGAIN, "seat": talkers[host].seat, "headset": len(talkers)}
        for at in range(half, len(utterances)):
            if utterances[at].talker == mover:
                utterances[at] = utterances[at].model_copy(update={"talker": len(talkers)})
        talkers.append(talkers[mover].model_copy(update=update))
    return plan.model_copy(update={"talkers": talkers, "utterances": utterances})


def _generated(data: Path, part: str, kind: str, number: int, seed: int) -> MeetingPlan:
    rng = np.random.default_rng(seed)
    count = {
        "seated": 2 + number % 5,
        "seats": 3 + number % 4,
        "walking": 2 + number % 4,
        "long": 6,
        "restless": 3 + number % 3,
    }[kind]
    settings = SimulationSettings(
        seed=seed,
        meetings=1,
        test_only=True,
        overlap=round(rng.uniform(0.1, 0.3), 3),
        class_shares=_CLASS_SHARES.get(kind, (1, 0, 0, 0)),
    )
    everyone = _talkers(data, part)
    names = rng.choice(list(everyone), count, replace=False).tolist()
    seconds = (1 + settings.overlap) * LONG_SECONDS[kind] / count if kind in LONG_SECONDS else max(16, 80 / count)
    utterances = conversation.arrange([_speech(everyone[name], seconds, rng) for name in names], settings, rng)
    plan, seats = _planned(settings, data / "librispeech", None), [None] * count
    if kind not in _CLASS_SHARES:
        responses = MeasuredRooms(data / "room_responses")
        seats = responses.seats(2 * number + (part != "tune"), count, rng)  # rooms ending in 1 are for `tune`
        if kind != "seated":
            seats[1] = _in_one_direction(seats[0])
        plan = plan.model_copy(update={"room": responses.array})
    talkers = [Talker(name=name, agent="ABCDEF"[at], headset=at, seat=seats[at]) for at, name in enumerate(names)]
    plan = plan.model_copy(update={"talkers": talkers, "utterances": utterances})
    return _change_seats(plan, count - 2, count - 1) if kind in ("seats", "long") else plan


def _replayed(data: Path, meeting: str, seed: int) -> MeetingPlan:
    """The stretch in which the quietest talker says most."""
    plan = _planned(SimulationSettings(seed=seed, replay=(meeting,)), None, data / "ami_public_manual_1.6.2.zip")

    def within(start: float) -> list[Utterance]:
        return [one for one in plan.utterances if start <= one.start < start + REPLAY_SECONDS]

    def least_said(start: float) -> float:
        return min(sum(one.seconds for one in within(start) if one.talker == at) for at in range(len(plan.talkers)))

    start = max(range(0, int(plan.utterances[-1].start) - REPLAY_SECONDS, 60), key=least_said)

    def shifted(spans: list[Span] | None) -> list[Span] | None:
        kept = [one for one in spans or () if one.end > start and one.start < start + REPLAY_SECONDS]
        return [Span(label, max(first - start, 0), last - start) for label, first, last in kept] or None

    # The simulator casts a whole corpus, so it may give one voice to several talkers of a meeting.
    names = np.random.default_rng(seed).permutation(SimulationSettings().voices).tolist()
    talkers = []
    for one, name in zip(plan.talkers, names, strict=False):
        voice = one.voice and one.voice.model_copy(update={"name": name})
        spans = {"movement": shifted(one.movement), "head": shifted(one.head)}
        talkers.append(one.model_copy(update={"voice": voice, **spans}))
    utterances = [one.model_copy(update={"start": one.start - start}) for one in within(start)]
    return plan.model_copy(update={"talkers": talkers, "utterances": utterances})


def _render(plan: MeetingPlan, folder: Path) -> None:
    name, rendered = plan.id, folder / "rendered"
    rendered.mkdir()
    plan.write(folder / "plan.json")
    render_meeting(folder / "plan.json", rendered)
    audio = open_audio(sorted((rendered / "audio").glob("*.Array1-*.wav")))
    with soundfile.SoundFile(folder / f"{name}.wav", "w", SAMPLE_RATE, audio.num_channels, "PCM_16") as file:
        for chunk in audio.chunks():
            file.write(chunk.T)
    timeline = Timeline.read(rendered / TIMELINE_FILE)
    with (folder / f"{name}.rttm").open("w") as rttm, (folder / f"{name}.stm").open("w") as stm:
        for turn in timeline.turns:
            who, words = timeline.talkers[turn.talker].name.removesuffix(_AGAIN), [one.label for one in turn.tokens]
            rttm.write(f"SPEAKER {name} 1 {turn.start:.3f} {turn.end - turn.start:.3f} <NA> <NA> {who} <NA> <NA>\n")
            text = " ".join(word for word in words if word not in PUNCTUATION)
            stm.write(f"{name} 1 {who} {turn.start:.3f} {turn.end:.3f} {text}\n")
    powers: dict[str, np.ndarray] = {}
    first = -3 * POWER_HOP // 2
    for talker in plan.talkers:
        direct = open_audio([rendered / "audio" / f"{name}.Direct-{talker.headset}.wav"])
        frames = direct.read(first, first + (direct.num_samples // POWER_HOP + 6) * POWER_HOP).reshape(-1, POWER_HOP)
        who = talker.name.removesuffix(_AGAIN)
        powers[who] = powers.get(who, 0) + frames.var(1)
    np.save(folder / "powers.npy", [powers[who] for who in sorted(powers)])
    shutil.rmtree(rendered)


def meeting(data: Path, work_dir: Path, part: str, kind: str, number: int) -> Path:
    """The audio file of a meeting, which is simulated unless `work_dir` has it."""
    folder = work_dir / part / (name := f"{kind}{number}")
    if not folder.is_dir():
        seed = PARTS[part] + 100 * [*KINDS, *LONG_SECONDS].index(kind) + number
        if kind == "replayed":
            plan = _replayed(data, REPLAYED[part][number], seed)
        else:
            plan = _generated(data, part, kind, number, seed)
        shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
        partial.mkdir(parents=True)
        _render(plan.model_copy(update={"id": name}), partial)
        partial.rename(folder)
    return folder / f"{name}.wav"


def read_turns(rttm: Path) -> list[Turn]:
    segments = (turn for turns in read_rttm(rttm).values() for turn in turns)
    return [(turn.speaker, turn.start / SAMPLE_RATE, turn.end / SAMPLE_RATE) for turn in segments]


def true_speech(audio: Path) -> list[tuple[str, float, float, str]]:
    """A meeting's turns, each with its text."""
    lines = map(str.split, audio.with_suffix(".stm").read_text().splitlines())
    return [(who, float(start), float(end), " ".join(words)) for _, _, who, start, end, *words in lines]


def error_rates(meetings: Sequence[Path], found: Sequence[Sequence[Turn]]) -> dict[str, float]:
    """The meetings whose speakers are counted right, and DER with its parts in per cent."""
    right, errors = 0, []
    for audio, turns in zip(meetings, found, strict=True):
        true = [Speech(*turn) for turn in read_turns(audio.with_suffix(".rttm"))]
        right += len({turn.speaker for turn in true}) == len({name for name, *_ in turns})
        errors.append(diarization_errors(true, [Speech(*turn) for turn in turns]))
    *parts, speech = np.sum(errors, 0)
    rates = {name: 100 * seconds / speech for name, seconds in zip(DER_PARTS, parts, strict=True)}
    return {"counted_right": right, "der": sum(rates.values()), **rates}

"""A generated meeting's course: who speaks after whom and in which posture, and then exactly when."""

from itertools import pairwise

import numpy as np

from farfield.simulate.records import Span, Utterance
from farfield.simulate.settings import SimulationSettings

MARGIN = 0.1  # seconds of a segment before its first word and after its last
WALK_SECONDS = 5.0  # between seat and board
_PRESENTATION_SECONDS = 60.0
# Overlap is kept to pairs of utterances, so that most speech has none. They hold this many times the overlap's share.
_PAIRED_PER_OVERLAP = 2.5

Exchange = list[Utterance]  # one utterance, or two that overlap


def _classify(own: list[Utterance], talker: int, shares: np.ndarray, rng: np.random.Generator) -> list[Utterance]:
    """Give each utterance a class by chance, but so that every talker's time is split in the same shares."""
    owed = shares * sum(utterance.seconds for utterance in own)
    classified = []
    for index in rng.permutation(len(own)):
        chances = np.maximum(owed, 1e-9 * shares)
        chosen = rng.choice(4, p=chances / chances.sum())
        owed[chosen] -= own[index].seconds
        standing, moving = map(bool, divmod(chosen, 2))
        classified.append(own[index].model_copy(update={"talker": talker, "standing": standing, "moving": moving}))
    return classified


def _pair(hosts: list[Utterance], guests: list[Utterance], seconds: float) -> list[Exchange]:
    """Take pairs out of the two lists, which may be one list, until they hold about `seconds` of speech."""
    pairs = []
    for host in list(hosts):
        if seconds < host.seconds:
            break
        candidates = [guest for guest in guests if guest.talker != host.talker][:4]
        if candidates and host in hosts:
            guest = min(candidates, key=lambda guest: abs(guest.seconds - host.seconds))
            hosts.remove(host)
            guests.remove(guest)
            first, second = (host, guest) if host.seconds >= guest.seconds else (guest, host)
            pairs.append([first, second.model_copy(update={"interrupts": True})])
            seconds -= host.seconds + guest.seconds
    return pairs


def _seconds(*groups: list[Utterance]) -> float:
    return sum(utterance.seconds for group in groups for utterance in group)


def arrange(speech: list[list[Utterance]], settings: SimulationSettings, rng: np.random.Generator) -> list[Utterance]:
    """Order the talkers' utterances into discussions at the table and presentations, which they give in turn."""
    shares, paired = np.array(settings.class_shares), _PAIRED_PER_OVERLAP * settings.overlap
    talkers = [_classify(own, talker, shares, rng) for talker, own in enumerate(speech)]
    rounds = max(1, round(_seconds(*talkers) * shares[2:].sum() / len(talkers) / _PRESENTATION_SECONDS))
    phases = rounds * len(talkers)
    all_seated = [utterance for own in talkers for utterance in own if not utterance.standing]
    all_seated = [all_seated[index] for index in rng.permutation(len(all_seated))]

    def shuffled(exchanges: list[Exchange]) -> list[Utterance]:
        return [utterance for index in rng.permutation(len(exchanges)) for utterance in exchanges[index]]

    ordered, owed = [], 0.0
    for phase in range(phases):
        turn, presenter = divmod(phase, len(talkers))
        standing = [utterance for utterance in talkers[presenter] if utterance.standing][turn::rounds]
        seated = all_seated[phase::phases]
        owed += paired * _seconds(standing, seated)
        presentation = _pair(standing, seated, min(owed, 2 * paired * _seconds(standing)))
        discussion = _pair(seated, seated, owed - _seconds(*presentation))
        owed -= _seconds(*presentation, *discussion)
        presentation += [[utterance] for utterance in standing]
        for utterance in seated:
            is_remark = utterance.talker != presenter and rng.random() < 0.25
            (presentation if is_remark else discussion).append([utterance])
        ordered += shuffled(discussion) + shuffled(presentation)
    return ordered


def _overlaps(utterances: list[Utterance], seconds: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """How long each utterance overlaps the one before it, so that two talk in `share` of the speech time."""
    most = np.minimum(seconds, np.roll(seconds, 1)) * [utterance.interrupts for utterance in utterances]
    eagerness = rng.uniform(0.4, 1, len(seconds))
    scales = np.linspace(0, 2.5, 51)
    totals = [np.minimum(scale * eagerness, 1) @ most for scale in scales]
    return np.minimum(np.interp(seconds.sum() * share / (1 + share), totals, scales) * eagerness, 1) * most


def schedule(utterances: list[Utterance], seconds: np.ndarray, overlap: float, rng: np.random.Generator) -> np.ndarray:
    """When each utterance's first word starts, given the `seconds` from there to the end of its last."""
    overlaps = _overlaps(utterances, seconds, overlap, rng)
    starts = np.zeros(len(utterances))
    last: dict[int, tuple[float, bool]] = {}  # when each talker last stopped, and whether they stood
    floor = 0.5
    for index, utterance in enumerate(utterances):
        if utterance.interrupts:
            continue
        offsets = {index: 0.0}
        if index + 1 < len(utterances) and utterances[index + 1].interrupts:
            latest = seconds[index] - overlaps[index + 1]
            offsets[index + 1] = rng.uniform(0, latest) if overlaps[index + 1] == seconds[index + 1] else latest
        start = floor + 2 * MARGIN + rng.exponential(0.12)
        for member, offset in offsets.items():
            stopped, stood = last.get(utterances[member].talker, (0.0, utterances[member].standing))
            if stood != utterances[member].standing:
                start = max(start, stopped + WALK_SECONDS + 4 * MARGIN - offset)
        for member, offset in offsets.items():
            starts[member] = start + offset
            last[utterances[member].talker] = (starts[member] + seconds[member], utterances[member].standing)
            floor = max(floor, starts[member] + seconds[member])
    return starts


def _fill(spans: list[Span], label: str, start: float, end: float) -> list[Span]:
    """`spans`, with `label` wherever they leave a gap between `start` and `end`."""
    edges = [Span("", start, start), *spans, Span("", end, end)]
    gaps = [Span(label, before.end, after.start) for before, after in pairwise(edges) if after.start > before.end]
    return sorted(spans + gaps, key=lambda span: span.start)


def annotate(
    own: list[tuple[Utterance, float, float]], seconds: float, rng: np.random.Generator
) -> tuple[list[Span], list[Span]]:
    """The movement and head annotations that put each of a talker's timed utterances in its planned class."""
    movement: list[Span] = []
    gestures: list[Span] = []
    paces: list[Span] = []
    standing, since, stopped = own[0][0].standing, 0.0, 0.0
    for utterance, start, end in own:
        if utterance.standing != standing:
            leave = start - 2 * MARGIN - WALK_SECONDS if utterance.standing else stopped + 2 * MARGIN
            movement += _fill(paces, "stand_whiteboard" if standing else "sit", since, leave)
            standing, since, paces = utterance.standing, leave + WALK_SECONDS, []
            movement.append(Span("move", leave, since))
        if utterance.moving and standing and rng.random() < 0.5:
            paces.append(Span("move", start, end))
        elif utterance.moving:
            gestures.append(Span("deixis_signal" if standing else "turn_signal", start, end))
        stopped = end
    movement += _fill(paces, "stand_whiteboard" if standing else "sit", since, seconds)
    return movement, _fill(gestures, "no_comm_head", 0.0, seconds)

"""Where a talker's mouth is and which way it points, given movement and head annotations in AMI's terms."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from farfield.audio.geometry import unit_vectors_of_radians
from farfield.simulate.records import MeetingPlan, Span, Talker

STANDING = ("stand_whiteboard", "stand_screen")
SEATED = ("sit", "take_notes")
NO_GESTURE = ("no_comm_head", "off_camera")
BOARD_SECTOR = np.radians(30)  # standing talkers keep within this angle of +x, seen from the array
MOUTH_OFFSET = 0.09  # metres ahead of the axis that the head turns about
HEADSET_DISTANCE = 0.04
_WALKING_SPEED, _PACING_SPEED = 1.0, 0.5  # m/s
_GAZE = np.radians(60)  # listeners sit within this angle of the line to the array


@dataclass(frozen=True)
class HeadTrack:
    mouth: np.ndarray  # (times, 3)
    azimuth: np.ndarray  # (times,) radians counter-clockwise from +x
    elevation: np.ndarray

    def __getitem__(self, times: slice | np.ndarray) -> HeadTrack:
        return HeadTrack(self.mouth[times], self.azimuth[times], self.elevation[times])

    @property
    def facing(self) -> np.ndarray:
        return unit_vectors_of_radians(self.azimuth, self.elevation)

    @property
    def headset(self) -> np.ndarray:
        return self.mouth + HEADSET_DISTANCE * unit_vectors_of_radians(self.azimuth + np.radians(40), self.elevation)


class _Keyframes:
    """Values that rest until they are told to move, and then ease to their target."""

    def __init__(self, first: np.ndarray) -> None:
        self.times, self.values = [0.0], [first]

    def move(self, start: float, end: float, target: np.ndarray) -> None:
        start = max(start, self.times[-1])
        self.times += [start + 1e-6, max(end, start + 0.15)]
        self.values += [self.values[-1], target]

    def at(self, times: np.ndarray) -> np.ndarray:
        """The values at some times: (values, times)."""
        share, index = np.modf(np.interp(times, self.times, np.arange(len(self.times))))
        values, before = np.array([*self.values, self.values[-1]]).T, index.astype(int)
        return values[:, before] + share**2 * (3 - 2 * share) * (values[:, before + 1] - values[:, before])


def _radius(distances: tuple[float, float], rise: float, rng: np.random.Generator) -> float:
    """A distance along the floor for the neck that keeps the mouth, `rise` above the array, within `distances`."""
    nearest, farthest = distances[0] + MOUTH_OFFSET, np.sqrt(max(distances[1] ** 2 - rise**2, 0)) - MOUTH_OFFSET
    return rng.uniform(nearest, max(nearest, farthest))


def _metres(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.hypot(one[0] - other[0], (one[0] + other[0]) / 2 * (one[1] - other[1])))


def _body(plan: MeetingPlan, index: int, movement: list[Span], rng: np.random.Generator) -> _Keyframes:
    """Radius, bearing, height and downward tilt. Moving in polar coordinates leads round the table, not over it."""
    stature, table = rng.uniform(0.94, 1.06), plan.computed_room.array_centre[2]
    place = (index + 0.5 + rng.uniform(-0.2, 0.2)) / len(plan.talkers)
    bearing = (BOARD_SECTOR + place * (2 * np.pi - 2 * BOARD_SECTOR) + np.pi) % (2 * np.pi) - np.pi
    seat = np.array([_radius(plan.seated_distance, 1.15 * stature - table, rng), bearing, 1.15 * stature, 0])
    upright, aisle = 1.55 * stature, plan.seated_distance[1] + 0.2

    def spot() -> np.ndarray:
        radius = _radius(plan.standing_distance, upright - table, rng)
        return np.array([radius, rng.uniform(-BOARD_SECTOR, BOARD_SECTOR), upright, 0])

    def walk(start: float, end: float, to_board: bool) -> None:
        board = spot() if to_board else body.values[-1]
        route = [seat, np.array([aisle, bearing, upright, 0]), np.array([aisle, board[1], upright, 0]), board]
        route = route if to_board else route[::-1]
        seconds = np.cumsum([0] + [0.5 + _metres(*leg) / _WALKING_SPEED for leg in pairwise(route)])
        seconds *= np.clip((end - start) / seconds[-1], 0.5, 1)
        for (leave, arrive), target in zip(pairwise(max(start, body.times[-1]) + seconds), route[1:], strict=True):
            body.move(leave, arrive, target)

    at_board = bool(movement) and movement[0].label in STANDING
    body = _Keyframes(spot() if at_board else seat)
    for (label, start, end), following in zip(movement, [*movement[1:], None], strict=False):
        goal = following.label if label == "move" and following else label
        if goal in (SEATED if at_board else STANDING):
            at_board = not at_board
            walk(start, end, at_board)
        elif label == "move":  # pacing at the board, or up and about by the chair
            while (now := max(start, body.times[-1])) < end - 0.2:
                here = body.values[-1]
                target = spot() if at_board else np.array([aisle, bearing + rng.uniform(-0.4, 0.4), upright, 0])
                seconds = 0.3 + _metres(here, target) / _PACING_SPEED
                share = min(1, (end - now) / seconds)
                body.move(now, now + share * seconds, here + share * (target - here))
        if label in SEATED:
            posture = seat + (label == "take_notes") * np.array([0, 0, -0.08, np.radians(40)])
            if (posture != body.values[-1]).any():
                body.move(start, max(start, body.times[-1]) + 0.7, posture)
    return body


def _head(talker: Talker, speech: list[tuple[float, float]], rng: np.random.Generator) -> _Keyframes:
    """Turn from the line to the array, nod, and sideways lean in metres."""

    def glance(turn: float = _GAZE) -> np.ndarray:
        return rng.uniform(-1, 1, 3) * [turn, np.radians(15), 0.08]

    head = _Keyframes(glance())
    gestures = [span for span in talker.head or [] if span.label not in NO_GESTURE]
    # People also shift between their turns, so a still talker is not always in the same pose.
    shifts = [Span("shift", start - 1.0, start - 0.3) for (_, end), (start, _) in pairwise(speech) if start - end > 1.5]
    presenting = [span for span in talker.movement or [] if span.label in STANDING]
    for label, start, end in sorted(gestures + shifts, key=lambda span: span.start):
        at_board = any(span.start <= start < span.end for span in presenting)
        steps = 1 if label == "shift" else max(1, round((end - start) / rng.uniform(0.7, 1.2)))
        for step, (leave, arrive) in enumerate(pairwise(np.linspace(start, end, steps + 1)), start=1):
            to_board = at_board and step < steps and rng.random() < 0.4
            here, target = head.values[-1], glance(np.radians(150) if to_board else _GAZE)
            head.move(leave, arrive, here + min(1, (arrive - leave) / 0.6) * (target - here))
    return head


def follow(
    plan: MeetingPlan,
    index: int,
    talker: Talker,
    speech: list[tuple[float, float]],
    times: np.ndarray,
    rng: np.random.Generator,
) -> HeadTrack:
    """The track of the plan's talker `index`, who speaks during the spans in `speech`."""
    radius, bearing, height, tilt = _body(plan, index, talker.movement or [], rng).at(times)
    turn, nod, lean = _head(talker, speech, rng).at(times)
    bearing += lean / radius
    azimuth, elevation = bearing + np.pi + turn, nod - tilt
    x, y, _ = plan.computed_room.array_centre
    neck = np.stack([x + radius * np.cos(bearing), y + radius * np.sin(bearing), height], axis=1)
    return HeadTrack(neck + MOUTH_OFFSET * unit_vectors_of_radians(azimuth, elevation), azimuth, elevation)

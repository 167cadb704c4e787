"""Arrays that cannot tell a source from its mirror image, and the side on which sources are then taken to be."""

from collections.abc import Sequence

import numpy as np

from farfield.errors import InputError

Facing = Sequence[float] | None  # a direction from the array towards the talkers' side

LEVEL = 0.005  # metres of height within which microphones count as level
_FLAT = 0.05  # an array thinner than this share of its width hears both sides alike


def dimensions(positions: np.ndarray, share: float = 0.01) -> tuple[int, np.ndarray]:
    """How many axes the microphones spread along by more than a millimetre or `share`, and all axes, longest first."""
    _, spreads, axes = np.linalg.svd(positions - positions.mean(axis=0))
    return int((spreads > max(1e-3, share * spreads[0])).sum()), axes


def _faces(normal: np.ndarray, facing: Sequence[float]) -> bool:
    if abs(along := normal @ facing) <= 0.01 * np.linalg.norm(facing):
        raise InputError(f"the array's 'facing' {list(facing)} points to neither of the sides that it confuses")
    return bool(along > 0)


def mirror_line(positions: np.ndarray, facing: Facing = None) -> float | None:
    """The azimuth of the line that the microphones form from above, with the sources to its left; None if no line.

    Without `facing` it is over -90 and up to 90.
    """
    count, axes = dimensions(positions[:, :2])
    if count != 1:
        return None
    line = 90 - (90 - round(float(np.degrees(np.arctan2(axes[0, 1], axes[0, 0]))), 3)) % 180
    left = np.array([-np.sin(np.radians(line)), np.cos(np.radians(line)), 0])
    return line if facing is None or _faces(left, facing) else line + 180


def tilted_normal(positions: np.ndarray, facing: Facing = None) -> np.ndarray | None:
    """For a flat array that is neither level nor upright, its normal on the sources' side: by default the upper."""
    if np.ptp(positions[:, 2]) <= LEVEL or mirror_line(positions) is not None:
        return None
    count, axes = dimensions(positions, _FLAT)
    if count > 2:
        return None
    upper = axes[2] * np.copysign(1, axes[2, 2])
    return upper if facing is None or _faces(upper, facing) else -upper


def assumed_side(positions: np.ndarray, facing: Facing) -> str | None:
    """What a user must be told of an array whose azimuths depend on it."""
    if (line := mirror_line(positions, facing)) is not None:
        shape, side = "a line", f"between {line % 360:g} and {line % 360 + 180:g} degrees"
    elif (normal := tilted_normal(positions, facing)) is not None:
        shape = "a tilted plane"
        side = f"on its {'upper' if normal[2] > 0 else 'lower'} side, towards {(normal.round(2) + 0).tolist()}"
    else:
        return None
    told = f"the microphones form {shape}, which cannot tell its two sides apart: a source is given {side}"
    return told if facing else f"{told}, and may be at its mirror image; 'facing' in the array file sets the side"

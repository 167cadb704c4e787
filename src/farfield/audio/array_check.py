"""The one check of an array's channels: what can be mended is, and what cannot be an array is refused."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.array_fit import SAMPLES_A_METRE, arrival_times, fits, timing_errors
from farfield.audio.geometry import MAX_LAG, ArrayGeometry, distances
from farfield.audio.signal import Signal
from farfield.audio.sync.clocks import Clock, Mended
from farfield.audio.sync.offsets import MAX_OFFSET
from farfield.audio.sync.survey import RowGroup, Survey
from farfield.errors import InputError

_LEAST_SAMPLES = 3 * SAMPLE_RATE  # in less, to find no shared sound proves nothing

log = logging.getLogger(__name__)


def _numbers(audio: Signal, rows: Iterable[int]) -> str:
    return ", ".join(str(audio.channels[row] + 1) for row in rows)


def _rivals(audio: Signal, survey: Survey, groups: list[RowGroup]) -> list[RowGroup]:
    """The largest of the groups that can be told to share no sound with the others."""
    if len(groups) < 2 or audio.num_samples < _LEAST_SAMPLES:
        return []
    eventful = survey.eventful(groups)
    return [group for group in eventful if len(group.clocks) == max(len(one.clocks) for one in eventful)]


def share_no_sound(audio: Signal) -> bool:
    """Whether `check_array` would refuse the channels as unrelated. Silence and short clips cannot tell."""
    survey = Survey(audio, None)
    return len(_rivals(audio, survey, survey.groups())) > 1


def _mend(audio: Signal, name: str, max_lag: float | None) -> tuple[list[Clock], list[int]]:
    """Each row's clock and sign, which is 0 for one that is left out."""
    survey = Survey(audio, max_lag)
    groups = survey.groups()
    if len(rivals := _rivals(audio, survey, groups)) > 1:
        raise InputError(
            f"{name}: channels {' and '.join(_numbers(audio, group.clocks) for group in rivals)} share no sound, even "
            f"if they started up to {MAX_OFFSET} s apart, so they are not an array; give each recording by itself, "
            "or use a front-end that reads one channel"
        )
    clocks, signs = [Clock()] * audio.num_channels, [1] * audio.num_channels
    if not groups:
        return clocks, signs
    kept = rivals[0] if rivals else max(groups, key=lambda group: len(group.clocks))
    if rivals and len(kept.clocks) > 1:
        for row in (row for group in groups if group is not kept for row in group.clocks):
            signs[row] = 0
    together = np.ptp([clock.offset for clock in kept.clocks.values()]) <= (max_lag or MAX_LAG)
    usual = -1 if sum(kept.signs.values()) < 0 else 1
    for row, clock in kept.clocks.items():
        clocks[row], signs[row] = Clock(0, clock.drift) if together else clock, usual * kept.signs[row]
    return clocks, signs


def _fit(audio: Signal, name: str, positions: np.ndarray, clocks: list[Clock], signs: list[int]) -> list[Clock]:
    """The clocks, with offsets so exact that the delays tell directions."""
    mended = Mended(audio, clocks, signs)
    rows = [row for row in range(audio.num_channels) if signs[row] and _sounds(mended.select([row]))]
    if len(rows) < 2:
        return clocks
    positions = positions[rows]
    times = arrival_times(mended.select(rows), 2 * math.ceil(_max_lag(positions)))
    [(commonest, count)] = Counter(clocks[row].offset for row in rows).most_common(1)
    if count < len(rows):
        exact = [place for place, row in enumerate(rows) if clocks[row].offset == commonest]
        if (errors := timing_errors(times, positions, exact)) is None:
            raise InputError(
                f"{name}: the channels lie further apart in time than the array's size allows, and too few are in step "
                "to tell a direction by; are the positions in metres? Front-ends that need no array file will work"
            )
        errors[exact] = 0
        times, clocks = times - errors + errors.mean(), list(clocks)
        for row, error in zip(rows, errors.tolist(), strict=True):
            clocks[row] = Clock(clocks[row].offset + error, clocks[row].drift)
    if not fits(times, positions):
        raise InputError(
            f"{name}: the channels do not fit the array: no source could cause the delays between them. "
            "Are they in the order of the array file's positions, are those right, and did one clock record them?"
        )
    return clocks


def _sounds(channel: Signal) -> bool:
    return any(np.ptp(chunk) > 0 for chunk in channel.chunks(SAMPLE_RATE))


def _max_lag(positions: np.ndarray) -> float:
    """The largest lag, with room for the way round a head, and for peaks that are a little off."""
    return 1.5 * float(distances(positions).max()) * SAMPLES_A_METRE + 3


def _tell(audio: Signal, name: str, clocks: Sequence[Clock], signs: Sequence[int]) -> None:
    found: dict[str, list[int]] = {}
    for row, (clock, sign) in enumerate(zip(clocks, signs, strict=True)):
        start = f"started {abs(clock.offset) / SAMPLE_RATE:.3f} s {'early' if clock.offset > 0 else 'late'}"
        rate = f"the clock runs {abs(clock.drift) * 1e6:.1f} ppm {'fast' if clock.drift > 0 else 'slow'}"
        faults = {
            f"{start}; brought into step": clock.offset,
            f"{rate}; resampled": clock.drift,
            "inverted; turned over": sign < 0,
            "no sound is shared with the others; left out": sign == 0,
        }
        for fault in filter(faults.get, faults):
            found.setdefault(fault, []).append(row)
    for fault, rows in found.items():
        log.warning("%s: channel%s %s: %s", name, "s" if len(rows) > 1 else "", _numbers(audio, rows), fault)


def check_array(audio: Signal, name: str, array: ArrayGeometry | None = None, steers: bool = False) -> Signal:
    """`audio` itself if it is sound, or else `Mended`: in the time of its first row, with those left out silenced.

    `steers` says that directions will be taken from the channels, which must then fit the array's positions.
    """
    if audio.num_channels < 2:
        return audio
    positions = None if array is None else array.positions_of(audio.channels, name)
    clocks, signs = _mend(audio, name, None if positions is None else _max_lag(positions))
    if steers and positions is not None:
        clocks = _fit(audio, name, positions, clocks, signs)
    elif steers and any(clock.offset for clock in clocks):
        raise InputError(f"{name}: the channels are out of step, which only an array file can mend exactly enough")
    if set(clocks) == {Clock()} and set(signs) == {1}:
        return audio
    _tell(audio, name, clocks, signs)
    return Mended(audio, clocks, signs)

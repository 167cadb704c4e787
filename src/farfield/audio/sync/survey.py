"""Which channels of a recording share sound, and by what clocks and polarities.

A few excerpts show which channels are in step. These form a device, whose channels are only ever moved together. Only
where there are several devices are they searched for in one another, which costs far more.
"""

from dataclasses import dataclass, field

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.audio.sync.clocks import Clock, Mended, read_by_clock
from farfield.audio.sync.comparison import EXCERPT, REACH, Comparison, compare, phases, spread_starts
from farfield.audio.sync.drift import find_drift
from farfield.audio.sync.offsets import Sketch, find_clock

_LEAST_EXCERPTS, _MOST_EXCERPTS, _SECONDS_AN_EXCERPT = 4, 32, 8
_CLOSE_EXCERPTS = 96
_DEVICE_LAG = 48  # samples, or a metre
_LEAST_EVENTS = 31  # frames: a second
_PARTNERS = 3  # devices of a group in which a further one is searched for


@dataclass
class RowGroup:
    """Rows that share sound, in the time of the first of them."""

    clocks: dict[int, Clock] = field(default_factory=dict)
    signs: dict[int, int] = field(default_factory=dict)
    leaders: list[int] = field(default_factory=list)  # the first row of each device

    def add(self, device: dict[int, int], clock: Clock, sign: int) -> None:
        self.leaders.append(min(device))
        self.clocks.update(dict.fromkeys(device, clock))
        self.signs.update({row: sign * own for row, own in device.items()})


def _sign(comparison: Comparison) -> int:
    return -1 if comparison.inverted else 1


class Survey:
    """Finds the rows that share sound. `max_lag` is the most samples that sound takes across the array, if known."""

    def __init__(self, audio: Signal, max_lag: float | None) -> None:
        self._audio, self._max_lag = audio, max_lag
        self._device_lag = max_lag or _DEVICE_LAG
        count = audio.num_samples // (_SECONDS_AN_EXCERPT * SAMPLE_RATE)
        self._starts = spread_starts(0, audio.num_samples, min(max(count, _LEAST_EXCERPTS), _MOST_EXCERPTS))
        self._phases = np.stack([phases(audio.read(at, at + EXCERPT)) for at in self._starts.tolist()], axis=1)
        self._more_phases: dict[int, np.ndarray] = {}
        self._glances: dict[tuple[int, int], Comparison | None] = {}
        self._sketches: dict[tuple[int, Clock], Sketch] = {}

    def eventful(self, groups: list[RowGroup]) -> list[RowGroup]:
        """The rows that hold sounds of their own, and not just steady noise or a dead microphone's rare clicks."""
        counts = [max(self._sketch(row).num_events for row in group.leaders) for group in groups]
        least = max(_LEAST_EVENTS, max(counts) / 10)
        return [group for group, count in zip(groups, counts, strict=True) if count >= least]

    def groups(self) -> list[RowGroup]:
        """A row that is digitally silent is in none."""
        groups: list[RowGroup] = []
        for device in self._devices():
            if not any(self._join(group, device) for group in groups):
                groups.append(RowGroup())
                groups[-1].add(device, Clock(), 1)
        return groups

    def _sketch(self, row: int, clock: Clock = Clock()) -> Sketch:  # noqa: B008
        if (row, clock) not in self._sketches:
            self._sketches[row, clock] = Sketch(Mended(self._audio.select([row]), [clock], [1]))
        return self._sketches[row, clock]

    def _glance(self, first: int, second: int) -> Comparison | None:
        """A first comparison of two rows; None unless the rows share sound and a rate."""
        if (first, second) not in self._glances:
            comparison = compare(self._phases[first], self._phases[second], self._starts)
            if not (sound := comparison.holds_throughout and comparison.steady):
                comparison = self._look_again(first, second)
                sound = comparison.holds_throughout and find_drift(comparison, self._max_lag).gain < 1.5
            self._glances[first, second] = comparison if sound else None
        return self._glances[first, second]

    def _look_again(self, first: int, second: int) -> Comparison:
        starts = spread_starts(0, self._audio.num_samples, min(4 * len(self._starts), _MOST_EXCERPTS))
        for row in {first, second} - self._more_phases.keys():
            self._more_phases[row] = self._excerpts(row, Clock(), starts)
        return compare(self._more_phases[first], self._more_phases[second], starts)

    def _excerpts(self, row: int, clock: Clock, starts: np.ndarray) -> np.ndarray:
        channel = self._audio.select([row])
        return phases(np.vstack([read_by_clock(channel, clock, at, at + EXCERPT) for at in starts.tolist()]))

    def _devices(self) -> list[dict[int, int]]:
        """Each one's rows, with their signs."""
        devices: list[dict[int, int]] = []
        for row, spectra in enumerate(self._phases):
            if not (spectra.any() or self._sketch(row).num_events):
                continue
            for device in devices:
                if (comparison := self._glance(min(device), row)) and abs(comparison.lag) <= self._device_lag:
                    device[row] = _sign(comparison)
                    break
            else:
                devices.append({row: 1})
        return devices

    def _join(self, group: RowGroup, device: dict[int, int]) -> bool:
        row = min(device)
        for partner in group.leaders[:_PARTNERS]:
            base = group.clocks[partner]
            if comparison := self._glance(partner, row):
                clock = Clock(base.offset + comparison.lag, base.drift)
            elif rough := find_clock(self._sketch(partner, base), self._sketch(row)):
                clock, comparison = self._refine(partner, base, row, rough)
            else:
                continue
            group.add(device, clock, group.signs[partner] * _sign(comparison))
            return True
        return False

    def _refine(self, partner: int, base: Clock, row: int, clock: Clock) -> tuple[Clock, Comparison]:
        """Look closely, throughout the time that both rows were recorded."""
        if not clock.drift and abs(clock.offset) < REACH / 2:
            clock = Clock()  # so that the lags are those that sound may or may not have caused
        ends = self._audio.ends
        first = max(base.common_time(0), clock.common_time(0), 0)
        last = min(base.common_time(ends[partner]), clock.common_time(ends[row]))
        starts = spread_starts(first, last, _CLOSE_EXCERPTS)
        reference = self._excerpts(partner, base, starts)
        comparison = compare(reference, self._excerpts(row, clock, starts), starts)
        own_clock = bool(clock.drift or base.drift) or abs(clock.offset) > REACH
        if drift := find_drift(comparison, self._max_lag, own_clock).rate:
            clock = Clock(clock.offset - drift * (first + last) / 2, clock.drift + drift)
            comparison = compare(reference, self._excerpts(row, clock, starts), starts)
        offset = round(clock.offset + comparison.lag)
        # Devices that started together keep their lag, which tells where the talker is.
        return Clock(offset if abs(offset) > self._device_lag else 0, clock.drift), comparison

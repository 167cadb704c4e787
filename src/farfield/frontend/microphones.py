"""The channels that a front-end's first block is given: those that it names, checked and in step."""

from farfield.audio.array_check import check_array, share_no_sound
from farfield.audio.geometry import ArrayGeometry
from farfield.audio.signal import Signal
from farfield.audio.sync.clocks import Mended
from farfield.frontend.chain import Frontend


def _only(audio: Signal, channels: list[int]) -> Signal:
    return audio if tuple(channels) == audio.channels else audio.select(map(audio.channels.index, channels))


def microphones(frontend: Frontend, audio: Signal, name: str, array: ArrayGeometry | None) -> tuple[Signal, bool]:
    """The front-end's microphones, on the clock of `audio`'s first channel as turns are, and whether any was mended."""
    if frontend.uses_headsets:
        return audio, False
    wanted = frontend.array_channels or list(audio.channels)
    checked, first = sorted(wanted), audio.channels[0]
    if first not in wanted and not share_no_sound(_only(audio, [first, checked[0]])):
        checked.insert(0, first)
    audio = check_array(_only(audio, checked), name, array, frontend.needs_geometry)
    if not isinstance(audio, Mended):
        return _only(audio, wanted), False
    if frontend.drops_dead_channels:
        wanted = [channel for channel in wanted if audio.signs[audio.channels.index(channel)]] or wanted
    return _only(audio, wanted), True

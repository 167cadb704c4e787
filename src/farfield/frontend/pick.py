"""The block that keeps some channels as they are."""

from typing import Annotated

from pydantic import AfterValidator, Field, StrictInt

from farfield.audio.signal import Signal
from farfield.errors import InputError
from farfield.frontend.block import Block, Context


def _distinct(channels: tuple[int, ...]) -> tuple[int, ...]:
    if min(channels) < 1:
        raise ValueError("channels are counted from 1")
    if len(set(channels)) < len(channels):
        raise ValueError("a channel is given twice")
    return channels


ChannelList = Annotated[tuple[StrictInt, ...], Field(min_length=1), AfterValidator(_distinct)]


class Pick(Block):
    """Keeps the given rows of its input, counted from 1."""

    gives = "streams"
    copies_audio = False

    channels: ChannelList = (1,)

    def output_channels(self, given: int | None) -> int:
        return len(self.channels)

    def process(self, audio: Signal, context: Context) -> Signal:
        if max(self.channels) > audio.num_channels:
            raise InputError(f"{context.name}: cannot pick channel {max(self.channels)} of {audio.num_channels}")
        return audio.select(channel - 1 for channel in self.channels)

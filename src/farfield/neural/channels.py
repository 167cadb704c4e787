"""A network's first layer: from the frames of several channels to one sequence at a lower rate."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEADS, _KEY_SIZE = 4, 16


class ChannelAttention(nn.Module):
    """A weighted mean over channels, with new weights for each frame and head.

    The query is made from the mean over channels, so their number and order do not matter, and the cost is linear.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(width, _HEADS * _KEY_SIZE), nn.Linear(width, _HEADS * _KEY_SIZE, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        """[channels, batch, time, width] to [batch, time, width]."""
        match = (self.key(hidden) * self.query(hidden.mean(0))).unflatten(-1, (_HEADS, -1)).sum(-1, keepdim=True)
        weights = (match / _KEY_SIZE**0.5).softmax(0)
        return (weights * hidden.unflatten(-1, (_HEADS, -1))).sum(0).flatten(-2)


class ChannelInput(nn.Module):
    """Each output covers `stride` frames, and sees as many again on either side. `channels` is None to attend."""

    def __init__(self, channels: int | None, dimension: int, stride: int, width: int) -> None:
        super().__init__()
        self.stride = stride
        self.embed = nn.Linear((channels or 1) * dimension * 3 * stride, width)
        self.attention = None if channels else ChannelAttention(width)

    def forward(self, frames: Tensor) -> Tensor:
        """[batch, time, channels, dimension] to [batch, ceil(time / stride), width]."""
        frames = frames.movedim(2, 0) if self.attention else frames.flatten(2)
        padded = functional.pad(frames, (0, 0, self.stride, self.stride + -frames.shape[-2] % self.stride))
        windows = padded.unfold(-2, 3 * self.stride, self.stride).transpose(-1, -2).flatten(-2)
        hidden = torch.relu(self.embed(windows))
        return self.attention(hidden) if self.attention else hidden

"""A network's first layer: from the frames of several channels to one sequence at a lower rate."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEADS, _KEY_SIZE = 4, 16
_FILTER_BANDS, _POOLED_BANDS = 8, 3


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
    """A convolution along frequency with max pooling, which forgives a new voice its formants, then a linear layer.

    Each output covers `stride` frames, and sees as many again on either side. `channels` is None to attend.
    """

    def __init__(self, channels: int | None, dimension: int, stride: int, width: int) -> None:
        super().__init__()
        self.stride, self.bands = stride, min(_FILTER_BANDS, dimension)
        places = -(-(dimension - self.bands + 1) // _POOLED_BANDS)
        self.filters = nn.Linear(self.bands * (channels or 1) * 3 * stride, width // 4)
        self.embed = nn.Linear(places * (width // 4), width)
        self.attention = None if channels else ChannelAttention(width)

    def _encode(self, frames: Tensor) -> Tensor:
        if torch.is_autocast_enabled(frames.device.type):
            frames = frames.to(torch.bfloat16)  # before it is copied many times over
        padded = functional.pad(frames, (0, 0, 0, 0, self.stride, self.stride + -frames.shape[1] % self.stride))
        windows = padded.unfold(1, 3 * self.stride, self.stride).transpose(2, 3).flatten(3)
        each = windows.shape[-1]  # values of one band: [channels, frames]
        filtered = self.filters(windows.flatten(2).unfold(2, self.bands * each, each).contiguous())
        pooled = functional.max_pool2d(filtered.movedim(3, 1), (1, _POOLED_BANDS), ceil_mode=True).movedim(1, 3)
        return self.embed(pooled.relu().flatten(2))

    def forward(self, frames: Tensor) -> Tensor:
        """[batch, time, channels, dimension] to [batch, ceil(time / stride), width]."""
        if self.attention is None:
            return self._encode(frames)
        each = self._encode(frames.movedim(2, 0).flatten(0, 1)[:, :, None])
        return self.attention(each.unflatten(0, (frames.shape[2], -1)))

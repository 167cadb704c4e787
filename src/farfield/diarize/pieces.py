"""Pieces of speech, each by one talker, with their sound as free of the others as it can be made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from farfield.audio.signal import Signal
from farfield.diarize.beams import separated
from farfield.diarize.places import BINS, Field, Position, find_places, likeness
from farfield.diarize.segmentation import HOP, Segmentation
from farfield.diarize.stretches import Stretch, joined, runs

_ON, _SURE = 0.15, 0.3  # shares of a frame's bins
_GAP = 10  # frames of silence that end a piece
_ENOUGH = 95  # frames from which a voice can be judged
_LONGEST = 190  # frames of a piece
_SHORTEST_PART = 25  # frames that a cut leaves on each side
_DOUBT = -0.1  # a cut is made unless the network clearly gives both sides to one talker
_LINKED = 0.38  # a link that is missed can be made later by voice, but a wrong one stays


@dataclass(frozen=True)
class Piece:
    stretch: Stretch
    samples: np.ndarray
    position: Position | None = None


def _fragments(
    shares: np.ndarray, speech: np.ndarray, overlap: np.ndarray, audible: np.ndarray, offset: int
) -> Iterator[tuple[int, Stretch]]:
    """Each place with the stretches in which it sounds."""
    near = maximum_filter1d(speech, 15) > 0.3
    smoothed, broad = uniform_filter1d(shares, 3), uniform_filter1d(shares, 15)
    # Less is asked of a place that the network's count of talkers has room for.
    rank = np.argsort(np.argsort(-broad, axis=0), axis=0)
    expected = (rank == 0) * speech + (rank == 1) * maximum_filter1d(overlap, 15)
    for place, share in enumerate(shares):
        smooth = smoothed[place] * (1 + expected[place]) * near
        for start, end in runs(smooth > _ON, _GAP):
            sure = smooth[start:end] > _SURE
            if sure.sum() >= 2 and audible[start:end][sure].mean() >= 0.4:
                yield place, Stretch(offset + start, share[start:end].copy())


def _chains(
    places: Sequence[int], fragments: Sequence[Stretch], alike: np.ndarray, segmentation: Segmentation
) -> list[list[int]]:
    """Which fragments belong together: a talker who moves passes through places too fast to be known by voice."""
    links = []
    for (i, a), (j, b) in combinations(enumerate(fragments), 2):
        first, last = max(a.start, b.start), min(a.end, b.end)
        if first - last <= _GAP and places[i] != places[j]:
            doubt = min(segmentation.overlap[first - segmentation.offset : last - segmentation.offset].sum() / 30, 1)
            if (merit := alike[places[i], places[j]] + 0.3 * (segmentation.windows.agreement(a, b) - doubt)) > _LINKED:
                links.append((merit, i, j))
    chains = [[index] for index in range(len(fragments))]
    for _, i, j in sorted(links, reverse=True):
        one, other = chains[i], chains[j]
        shorter = min(len(joined([fragments[index] for index in chain]).share) for chain in (one, other))
        if one is not other and shorter < _ENOUGH:
            one += other
            for index in other:
                chains[index] = one
    return [chain for index, chain in enumerate(chains) if chain[0] == index]


def _divided(stretch: Stretch, segmentation: Segmentation) -> list[Stretch]:
    """Cut where the network hears another talker take over in the same place, and a long one at its deepest dip."""
    smooth = uniform_filter1d(stretch.share, 7)
    lowest = np.flatnonzero(smooth == minimum_filter1d(smooth, 2 * _GAP + 1))
    dips = [int(at) for at in lowest if _SHORTEST_PART <= at <= len(smooth) - _SHORTEST_PART]

    def doubt(at: int) -> float:
        return -segmentation.windows.agreement(stretch.part(max(at - _ENOUGH, 0), at), stretch.part(at, at + _ENOUGH))

    if not dips:
        return [stretch]
    cut = max(dips, key=lambda at: doubt(at) - smooth[at])
    if doubt(cut) < _DOUBT and len(smooth) <= _LONGEST:
        return [stretch]
    return _divided(stretch.part(0, cut), segmentation) + _divided(stretch.part(cut, len(smooth)), segmentation)


def array_pieces(spectrum: np.ndarray, segmentation: Segmentation) -> list[Piece]:
    """Those of a block of frames (bins, channels, frames)."""
    offset, speech, overlap = segmentation.offset, segmentation.speech, segmentation.overlap
    if speech.max() < 0.5:
        return []
    field = Field(spectrum[BINS])
    masks = find_places(field, speech, overlap)
    if not (found := list(_fragments(masks.mean(0), speech, overlap, field.audible, offset))):
        return []
    places, fragments = zip(*found, strict=True)
    marks = field.signatures(masks)
    pieces = []
    for chain in _chains(places, fragments, likeness(marks, marks), segmentation):
        for stretch in _divided(joined([fragments[index] for index in chain]), segmentation):
            frames = slice(stretch.start - offset, stretch.end - offset)
            own = masks[:, sorted({places[index] for index in chain}), frames].sum(1)
            pieces.append(Piece(stretch, separated(spectrum[..., frames], own), field.position(own, frames.start)))
    return pieces


def channel_pieces(channel: Signal, segmentation: Segmentation) -> list[Piece]:
    """Those of a block. A piece's sound leaves out overlap, if enough is left."""
    offset, rows = segmentation.offset, segmentation.rows
    pieces, alone = [], (rows > 0.5).sum(0) == 1
    for row in rows:
        for first, last in runs(row > 0.5, _GAP):
            for frames in np.array_split(np.arange(first, last), -(-(last - first) // _LONGEST)):
                start, end = offset + int(frames[0]), offset + int(frames[-1]) + 1
                samples = channel.read(start * HOP - HOP // 2, end * HOP - HOP // 2).reshape(-1, HOP)
                clear = alone[frames] & (row[frames] > 0.5)
                kept = samples[clear] if clear.sum() > _GAP else samples
                pieces.append(Piece(Stretch(start, row[frames]), kept.ravel()))
    return [piece for piece in pieces if len(piece.stretch.share) >= 3]

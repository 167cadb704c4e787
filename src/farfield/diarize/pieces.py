"""Pieces of speech, each by one talker, with their sound as free of the others as it can be made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from farfield.audio.signal import Signal
from farfield.audio.stft import istft
from farfield.diarize.places import BINS, Field, Position, find_places, likeness
from farfield.diarize.segmentation import HOP, Segmentation
from farfield.diarize.stretches import Stretch, joined, runs
from farfield.frontend.kernels.mask_beamformer import Target, guided_beamformers

_ON, _SURE = 0.15, 0.3  # shares of a frame's bins
_GAP = 20  # frames of silence that end a piece
_ENOUGH = 190  # frames from which a voice can be judged
_LONGEST = 500  # frames of a piece of one channel


@dataclass(frozen=True)
class Piece:
    stretch: Stretch
    samples: np.ndarray
    position: Position | None = None


def _fragments(shares: np.ndarray, speech: np.ndarray, offset: int) -> Iterator[tuple[int, Stretch]]:
    """Each place with the stretches in which it sounds."""
    near = maximum_filter1d(speech, 31) > 0.3
    for place, share in enumerate(shares):
        smooth = uniform_filter1d(share, 7) * near
        for start, end in runs(smooth > _ON, _GAP):
            if (smooth[start:end] > _SURE).sum() >= 4:
                yield place, Stretch(offset + start, share[start:end].copy())


def _chains(
    places: Sequence[int], fragments: Sequence[Stretch], alike: np.ndarray, segmentation: Segmentation
) -> list[list[int]]:
    """Which fragments belong together: a talker who moves passes through places too fast to be known by voice."""
    links = []
    for (i, a), (j, b) in combinations(enumerate(fragments), 2):
        first, last = max(a.start, b.start), min(a.end, b.end)
        if first - last <= _GAP and places[i] != places[j]:
            doubt = min(segmentation.overlap[first:last].sum() / 60, 1)
            if (merit := alike[places[i], places[j]] + 0.3 * (segmentation.agreement(a, b) - doubt)) > 0.3:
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


def _separated(spectrum: np.ndarray, offset: int, stretches: Sequence[Stretch], homes: list[int]) -> list[np.ndarray]:
    """Each stretch through GSS's beamformer. Those with one home share a class."""
    frames, classes = spectrum.shape[2], sorted(set(homes))
    guide, targets = np.zeros((len(classes), frames), np.float32), []
    for stretch, row in zip(stretches, map(classes.index, homes), strict=True):
        guide[row] += 4 * stretch.within(offset, frames)
        targets.append(Target(row, max(stretch.start - offset - _GAP, 0), min(stretch.end - offset + _GAP, frames)))
    beams, signals = guided_beamformers([spectrum], guide, targets, 3), []
    for index, stretch in enumerate(stretches):
        part = spectrum[..., stretch.start - offset : stretch.end - offset]
        signals.append(istft(beams.apply(index, part, beams.best_reference(index), True).T, part.shape[2] * HOP, HOP))
    return signals


def array_pieces(spectrum: np.ndarray, offset: int, segmentation: Segmentation) -> list[Piece]:
    """Those of a block of frames (bins, channels, frames), which starts at frame `offset`."""
    speech = segmentation.speech[offset : offset + spectrum.shape[2]]
    field = Field(spectrum[BINS])
    masks = find_places(field, speech)
    if not (found := list(_fragments(masks.mean(0), speech, offset))):
        return []
    places, fragments = zip(*found, strict=True)
    marks = field.signatures(masks)
    stretches, homes, positions = [], [], []
    for chain in _chains(places, fragments, likeness(marks, marks), segmentation):
        stretches.append(stretch := joined([fragments[index] for index in chain]))
        homes.append(places[max(chain, key=lambda index: fragments[index].share.sum())])
        own = masks[:, sorted({places[index] for index in chain}), stretch.start - offset : stretch.end - offset]
        positions.append(field.position(own.sum(1), stretch.start - offset))
    return list(map(Piece, stretches, _separated(spectrum, offset, stretches, homes), positions))


def channel_pieces(channel: Signal, rows: np.ndarray, offset: int) -> list[Piece]:
    """Those of a block of the segmentation's `rows`. A piece's sound leaves out overlap, if enough is left."""
    pieces, alone = [], (rows > 0.5).sum(0) == 1
    for row in rows:
        for first, last in runs(row > 0.5, _GAP):
            for frames in np.array_split(np.arange(first, last), -(-(last - first) // _LONGEST)):
                start, end = offset + int(frames[0]), offset + int(frames[-1]) + 1
                samples = channel.read((start - 1) * HOP, (end - 1) * HOP).reshape(-1, HOP)
                clear = alone[frames] & (row[frames] > 0.5)
                kept = samples[clear] if clear.sum() > _GAP else samples
                pieces.append(Piece(Stretch(start, row[frames]), kept.ravel()))
    return [piece for piece in pieces if len(piece.stretch.share) >= 6]

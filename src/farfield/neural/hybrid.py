"""A network that scores a GMM-HMM's states, trained on that model's alignments with cross-entropy."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from farfield.choices import Device, Norm
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.features.store import Batch, FeatureSet
from farfield.gmm.model import Model, read_alignments
from farfield.gmm.tree import contexts, look_up
from farfield.lang.folder import Lang
from farfield.neural.augment import FRAME_RATE, augment
from farfield.neural.model import TrainedModel, hold_out
from farfield.neural.settings import HybridSettings
from farfield.neural.tdnn import STRIDE, Tdnn
from farfield.training.loop import fit
from farfield.training.ranks import on_ranks, ranks_to_start

logger = logging.getLogger(__name__)

_CHUNK_FRAMES = 64 * STRIDE
# Neighbouring frames have much the same label, and the output layer is dear, so the loss takes every other one.
_SCORED = slice(None, None, 2)


class HybridModel(TrainedModel):
    settings_type, network_type = HybridSettings, Tdnn
    network: Tdnn

    def scores(self, features: FeatureSet, batch: Batch) -> np.ndarray:
        """Log posterior less log prior: float32 [frames, pdfs]."""
        each = [self.log_posteriors(features.by_stream(segment, self.norm)) for segment in batch.segments]
        return np.concatenate(each) - self.network.log_prior.cpu().numpy()


class Chunks(NamedTuple):
    """A batch: places in an endless stream of the segments."""

    order: np.ndarray  # of the segments in the stream
    bounds: np.ndarray  # [segments + 1], their first frames
    starts: np.ndarray


@dataclass(frozen=True)
class FrameTask:
    """Shuffled segments are laid end to end and cut into equal chunks, so nothing is padded."""

    features: FeatureSet
    segments: Sequence[Segment]
    pdfs: Mapping[str, np.ndarray]
    settings: HybridSettings
    norm: Norm
    augmented: bool

    def batches(self, rng: np.random.Generator) -> list[Chunks]:
        order = rng.permutation(len(self.segments))
        bounds = np.cumsum([0, *(self.features.length(self.segments[index]) for index in order)])
        starts = rng.permutation(np.arange(0, bounds[-1], _CHUNK_FRAMES))
        each = max(1, round(self.settings.batch_seconds * FRAME_RATE / _CHUNK_FRAMES))
        return [Chunks(order, bounds, starts[first : first + each]) for first in range(0, len(starts), each)]

    def size(self, batch: Chunks) -> int:
        return len(batch.starts)

    def _chunk(self, batch: Chunks, start: int, tempo: float) -> tuple[np.ndarray, np.ndarray]:
        """Frames and their pdfs. Another tempo drops or repeats some."""
        picked = (tempo * np.arange(_CHUNK_FRAMES)).astype(int)
        frames, pdfs, missing = [], [], picked[-1] + 1
        place = int(np.searchsorted(batch.bounds, start, "right")) - 1
        begin = start - batch.bounds[place]
        while missing:
            segment, part = self.segments[batch.order[place % len(batch.order)]], slice(begin, begin + missing)
            frames.append(self.features.by_stream(segment, self.norm, part))
            pdfs.append(self.pdfs[segment.id][part])
            place, begin, missing = place + 1, 0, missing - len(pdfs[-1])
        return np.concatenate(frames)[picked], np.concatenate(pdfs)[picked]

    def load(self, batch: Chunks, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        stretch = self.settings.stretch if self.augmented else 0
        chunks = [self._chunk(batch, start, 1 + rng.uniform(-stretch, stretch)) for start in batch.starts]
        frames, pdfs = map(list, zip(*chunks, strict=True))
        return np.stack(augment(frames, self.settings, rng) if self.augmented else frames), np.stack(pdfs)

    def loss(self, model: Tdnn, arrays: Sequence[Tensor]) -> tuple[Tensor, int]:
        logits, pdfs = model.output(model.encode(arrays[0])[:, _SCORED].flatten(0, 1)), arrays[1][:, _SCORED].flatten()
        return functional.cross_entropy(logits, pdfs.long(), reduction="sum"), len(pdfs)


def _aligned_pdfs(features: FeatureSet, gmm: Model, gmm_dir: Path) -> dict[str, np.ndarray]:
    """Each frame's pdf, for the segments that have an alignment of their own length."""
    alignments, pdfs = read_alignments(gmm_dir), {}
    for segment in features.usable:
        labels = alignments.get(segment.id, np.zeros(0))
        if len(labels) == features.length(segment) and labels.min() >= 0:
            pdfs[segment.id] = look_up(gmm.tree, contexts(labels, np.array([0, len(labels)]), len(gmm.phones)))
    if not pdfs:
        raise InputError(f"{gmm_dir}: has no alignment for any segment of {features.directory}")
    return pdfs


def _train(
    features_dir: Path,
    lang_dir: Path,
    gmm_dir: Path,
    settings: HybridSettings,
    norm: Norm,
    device: Device,
    out_dir: Path,
) -> None:
    features, gmm = FeatureSet(features_dir), Model.load(gmm_dir, Lang.load(lang_dir))
    pdfs = _aligned_pdfs(features, gmm, gmm_dir)
    if unaligned := len(features.segments) - len(pdfs):
        logger.warning("%d segments of %s have no alignment, and are skipped", unaligned, features_dir)
    counts = np.bincount(np.concatenate(list(pdfs.values())), minlength=gmm.mixtures.pdfs)
    settings = settings.sized(counts.sum() / FRAME_RATE / 3600)
    model = HybridModel.untrained(settings, features, norm, len(counts))
    model.network.log_prior.copy_(torch.from_numpy(np.log((counts + 1) / (counts + 1).sum())))
    model.network.output.bias.data.copy_(model.network.log_prior)  # so that training starts from the prior

    aligned = [segment for segment in features.usable if segment.id in pdfs]
    held = hold_out(aligned, settings.held_out)
    task = FrameTask(features, [one for one in aligned if one.id not in held], pdfs, settings, norm, True)
    validation = FrameTask(features, [one for one in aligned if one.id in held], pdfs, settings, norm, False)
    progress = fit(model.network, task, settings.training, out_dir, device, validation if held else None)

    sizes = {"states": len(counts), "dimension": features.streams * features.dimension}
    data = {"training_frames": int(counts.sum()), "unaligned_segments": unaligned}
    model.save(out_dir, sizes | data | {"loss": round(progress.losses[-1], 4)})
    (out_dir / "gmm").mkdir()
    gmm.save(out_dir / "gmm", {})


def train_hybrid(
    features_dir: Path,
    lang_dir: Path,
    gmm_dir: Path,
    settings: HybridSettings,
    norm: Norm,
    device: Device,
    out_dir: Path,
) -> None:
    """`gmm_dir` may be of another front-end. The folder `gmm` keeps that model, for its tree and transitions."""
    count = ranks_to_start(settings.training, device)
    on_ranks(count, _train, features_dir, lang_dir, gmm_dir, settings, norm, device, out_dir)

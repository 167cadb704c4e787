"""torchaudio's Conformer, trained with CTC on sentencepiece units."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from farfield.choices import Device, Norm
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.features.mel import FRAME_SHIFT
from farfield.features.store import FeatureSet
from farfield.jobs.threads import ordered_map
from farfield.lang.subwords import Units, least_frames, read_sentencepiece, train_units
from farfield.neural.augment import FRAME_RATE, augment
from farfield.neural.channels import ChannelInput
from farfield.neural.emissions import write_emissions
from farfield.neural.model import TrainedModel, hold_out
from farfield.neural.settings import ConformerSettings
from farfield.training.buckets import length_buckets
from farfield.training.loop import fit
from farfield.training.ranks import on_ranks, ranks_to_start

logger = logging.getLogger(__name__)

STRIDE = 4
OUTPUT_SHIFT = STRIDE * FRAME_SHIFT  # samples
_PADDING_STEP = 8 * STRIDE  # few shapes of batch, as kernels are chosen or compiled for each


class ConformerNetwork(nn.Module):
    def __init__(self, settings: ConformerSettings, channels: int | None, dimension: int, units: int) -> None:
        super().__init__()
        try:
            from torchaudio.models import Conformer
        except (ImportError, OSError, RuntimeError) as error:
            raise InputError(
                f"the Conformer needs torchaudio, which does not load beside torch {torch.__version__} ({error}). "
                "Install both from the same index: PyPI's torchaudio needs PyPI's torch, not a CPU-only build"
            ) from None
        width = settings.width
        self.input = nn.Sequential(ChannelInput(channels, dimension, STRIDE, width), nn.LayerNorm(width))
        # The convolution comes first, as it is all that tells attention about position.
        self.encoder = Conformer(
            width, settings.heads, 4 * width, settings.layers, settings.kernel, settings.dropout, convolution_first=True
        )
        self.output = nn.Linear(width, units)

    def forward(self, frames: Tensor, lengths: Tensor | None = None) -> Tensor:
        """[batch, time, channels, dimension] to logits, [batch, ceil(time / STRIDE), units]. `lengths` count those."""
        hidden = self.input(frames).transpose(0, 1)
        padding = None if lengths is None else torch.arange(len(hidden), device=frames.device) >= lengths[:, None]
        # Layer by layer, as the encoder's own mask allows no padding past the longest item.
        for layer in self.encoder.conformer_layers:
            hidden = layer(hidden, padding)
        return self.output(hidden.transpose(0, 1))


class ConformerModel(TrainedModel):
    settings_type, network_type = ConformerSettings, ConformerNetwork

    def outputs_for(self, features: FeatureSet) -> Iterable[tuple[Segment, np.ndarray]]:
        """Segments run alone, so that none depends on its neighbours."""
        self.check_features(features)
        return ordered_map(lambda one: (one, self.log_posteriors(features.by_stream(one, self.norm))), features.usable)


class Example(NamedTuple):
    features: FeatureSet
    segment: Segment
    labels: list[int]

    @property
    def frames(self) -> int:
        return self.features.length(self.segment)

    @property
    def outputs(self) -> int:
        return -(-self.frames // STRIDE)


@dataclass(frozen=True)
class CtcTask:
    utterances: Sequence[Example]
    blank: int
    settings: ConformerSettings
    norm: Norm
    augmented: bool

    def batches(self, rng: np.random.Generator) -> list[list[Example]]:
        lengths = np.array([one.frames for one in self.utterances])
        buckets = length_buckets(lengths, self.settings.batch_seconds * FRAME_RATE, rng)
        return [[self.utterances[index] for index in bucket] for bucket in buckets]

    def size(self, batch: list[Example]) -> int:
        return len(batch) * max(one.frames for one in batch) ** 2  # attention's

    def load(self, batch: list[Example], rng: np.random.Generator) -> list[np.ndarray]:
        items = [one.features.by_stream(one.segment, self.norm) for one in batch]
        items = augment(items, self.settings, rng) if self.augmented else items
        longest = max(map(len, items))
        frames = np.zeros((len(items), longest + -longest % _PADDING_STEP, *items[0].shape[1:]), np.float32)
        for row, item in zip(frames, items, strict=True):
            row[: len(item)] = item
        labels = [label for one in batch for label in one.labels]
        counts = [one.outputs for one in batch], [len(one.labels) for one in batch]
        return [frames, *(np.array(values, np.int64) for values in (labels, *counts))]

    def loss(self, model: ConformerNetwork, arrays: Sequence[Tensor]) -> tuple[Tensor, int]:
        frames, labels, outputs, label_counts = arrays
        log_posteriors = model(frames, outputs).float().log_softmax(-1).transpose(0, 1)
        return functional.ctc_loss(log_posteriors, labels, outputs, label_counts, self.blank, "sum"), len(labels)


def _spell(feature_sets: Sequence[FeatureSet], units: Units) -> tuple[list[Example], Counter[str]]:
    """The utterances that can be learnt, and how many cannot for each reason."""
    utterances, skipped = [], Counter(too_short_segments=0, unspellable_segments=0)
    spellings = {segment.text: units.encode(segment.words) for features in feature_sets for segment in features.usable}
    for features in feature_sets:
        for segment in features.usable:
            if (labels := spellings[segment.text]) is None:
                skipped["unspellable_segments"] += 1
                continue
            utterance = Example(features, segment, labels)
            if utterance.outputs < least_frames(labels):
                skipped["too_short_segments"] += 1
            else:
                utterances.append(utterance)
    return utterances, skipped


def _train(
    features_dirs: Sequence[Path], settings: ConformerSettings, norm: Norm, device: Device, out_dir: Path
) -> None:
    feature_sets = [FeatureSet(folder) for folder in features_dirs]
    first = feature_sets[0]
    for other in feature_sets:
        if (other.settings, other.streams) != (first.settings, first.streams):
            raise InputError(f"{other.directory}: holds other features than {first.directory}")
    if settings.sentencepiece:
        units = read_sentencepiece(settings.sentencepiece)
    else:
        units = train_units((segment.text for segment in first.segments), settings.units)
    utterances, skipped = _spell(feature_sets, units)
    reasons = "{too_short_segments} are too short for their labels, and the units cannot spell {unspellable_segments}"
    held = hold_out(first.usable, settings.held_out)
    learnt, unseen = ([one for one in utterances if (one.segment.id in held) == side] for side in (False, True))
    if not learnt:
        raise InputError(f"{first.directory}: no utterance is left to train on: {reasons.format(**skipped)}")
    if skipped.total():
        logger.warning("%d utterances are skipped: %s", skipped.total(), reasons.format(**skipped))

    model = ConformerModel.untrained(settings, first, norm, len(units))
    task, validation = (
        CtcTask(learnt, units.blank, settings, norm, True),
        CtcTask(unseen, units.blank, settings, norm, False),
    )
    progress = fit(model.network, task, settings.training, out_dir, device, validation if unseen else None)

    sizes = {"units": len(units), "dimension": first.streams * first.dimension}
    data = {"training_frames": sum(one.frames for one in utterances), **skipped}
    model.save(out_dir, sizes | data | {"loss": round(progress.losses[-1], 4)})
    units.save(out_dir)


def train_conformer(
    features_dirs: Sequence[Path], settings: ConformerSettings, norm: Norm, device: Device, out_dir: Path
) -> None:
    """`features_dirs` hold the training part, once for each speed."""
    on_ranks(ranks_to_start(settings.training, device), _train, features_dirs, settings, norm, device, out_dir)


def emit(features_dir: Path, model_dir: Path, device: Device, out_dir: Path) -> None:
    """Store the model's output for each segment."""
    features, model = FeatureSet(features_dir), ConformerModel.load(model_dir, device)
    items = ((segment.id, frames) for segment, frames in model.outputs_for(features))
    write_emissions(items, features.manifest, Units.load(model_dir), OUTPUT_SHIFT, out_dir)

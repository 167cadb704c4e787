"""Fine-tuning a CTC checkpoint on a front-end's output. The result is a checkpoint folder like any other."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from farfield.audio import to_samples
from farfield.choices import Device
from farfield.corpus.manifests import Segment, read_segments
from farfield.errors import InputError
from farfield.files import write_record
from farfield.lang.subwords import Units, least_frames
from farfield.neural.pretrained.any_ctc import FrameGrid, measure_grid, units_of
from farfield.neural.pretrained.audio import SegmentAudio, model_inputs
from farfield.neural.pretrained.checkpoint import load_network, load_processors, locate
from farfield.neural.pretrained.settings import FineTuneSettings, PretrainedSettings
from farfield.training.buckets import length_buckets
from farfield.training.loop import fit
from farfield.training.ranks import on_ranks, ranks_to_start

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


class _Learner(nn.Module):
    """A network whose randomness is dropout alone, which the training loop seeds."""

    def __init__(self, network: Any, top_layers: int | None) -> None:
        super().__init__()
        self.network = network
        network.config.apply_spec_augment = False
        for module in network.modules():
            for owner in (module, getattr(module, "config", None)):
                if hasattr(owner, "layerdrop"):
                    owner.layerdrop = 0.0  # type: ignore[union-attr]
        if hasattr(network, "freeze_feature_encoder"):
            network.freeze_feature_encoder()
        if top_layers is not None:
            lists = (module for module in network.modules() if isinstance(module, nn.ModuleList))
            layers = max(lists, key=lambda one: sum(weight.numel() for weight in one.parameters()))
            *_, output = network.children()
            network.requires_grad_(False)
            for module in (*layers[max(len(layers) - top_layers, 0) :], output):
                module.requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        """Batch normalisation keeps the checkpoint's statistics: those of small, padded batches are worse."""
        for module in super().train(mode).modules():
            if isinstance(module, nn.BatchNorm1d):
                module.eval()
        return self


@dataclass(frozen=True)
class _Task:
    utterances: list[tuple[Segment, list[int]]]  # each with its labels
    audio: SegmentAudio
    extractor: Any
    grid: FrameGrid
    blank: int
    batch_samples: int

    def _lengths(self, batch: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.array([self.utterances[index][0].end - self.utterances[index][0].start for index in batch])

    def batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        return length_buckets(self._lengths(range(len(self.utterances))), self.batch_samples, rng)

    def size(self, batch: np.ndarray) -> float:
        return len(batch) * self._lengths(batch).max()

    def load(self, batch: np.ndarray, rng: np.random.Generator) -> list[np.ndarray | Tensor]:
        """The labels, their counts, the frames' counts, the features and, if the model takes one, their mask."""
        segments, labels = zip(*(self.utterances[index] for index in batch), strict=True)
        inputs = [model_inputs(self.extractor, samples) for _, samples in self.audio.usable(segments)]
        names = [name for name in self.extractor.model_input_names if name in inputs[0]]
        padded = (pad_sequence([one[name][0] for one in inputs], batch_first=True) for name in names)
        frames = [self.grid.frames(length) for length in self._lengths(batch)]
        return [np.concatenate(labels), np.array(list(map(len, labels))), np.array(frames), *padded]

    def loss(self, model: _Learner, arrays: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        labels, counts, frames, *inputs = arrays
        log_probs = model.network(*inputs).logits.float().log_softmax(-1).transpose(0, 1)
        return nn.functional.ctc_loss(log_probs, labels, frames, counts, self.blank, "sum"), counts.sum()


def _select(
    segments: Sequence[Segment], audio: SegmentAudio, units: Units, grid: FrameGrid
) -> tuple[list[tuple[Segment, list[int]]], dict[str, int]]:
    """The segments that can be learnt from, with their labels, and how many were skipped for each reason."""
    chosen, skipped = [], Counter[str]()
    for segment in segments:
        if not (labels := units.encode(segment.words)):
            skipped["unspellable_segments" if segment.words else "wordless_segments"] += 1
        elif audio.read(segment) is None:
            skipped["failed_segments"] += 1
        elif grid.frames(segment.end - segment.start) < least_frames(labels):
            skipped["too_short_segments"] += 1
        else:
            chosen.append((segment, labels))
    return chosen, dict(sorted(skipped.items()))


def _fine_tune(
    manifest: Path, enhanced: Mapping[str, Path], folder: Path, tuning: FineTuneSettings, device: Device, out_dir: Path
) -> None:
    segments, audio = read_segments(manifest), SegmentAudio(enhanced)
    torch.manual_seed(tuning.seed)
    (extractor, tokenizer), network = load_processors(folder), load_network(folder)
    units, grid = units_of(folder, tokenizer), measure_grid(network, extractor)
    utterances, skipped = _select(segments, audio, units, grid)
    if not utterances:
        raise InputError(f"{manifest}: none of its {len(segments)} segments can be learnt from; skipped: {skipped}")
    if skipped:
        logger.warning(
            "%d of the %d segments of %s are skipped: %s", sum(skipped.values()), len(segments), manifest, skipped
        )
    task = _Task(utterances, audio, extractor, grid, units.blank, to_samples(tuning.batch_seconds))
    progress = fit(_Learner(network, tuning.top_layers), task, tuning, out_dir, device)
    for part in (network, extractor, tokenizer):
        part.save_pretrained(out_dir)
    for weights in out_dir.glob("*.safetensors"):  # written so that only their owner can read them
        shutil.copymode(out_dir / "config.json", weights)
    summary = {"parameters": network.num_parameters(), "training_segments": len(utterances), **skipped}
    summary["loss"] = round(progress.losses[-1], 4)
    write_record(out_dir / "model.json", FORMAT_VERSION, {"method": "pretrained", "training": summary})


def fine_tune(
    manifest: Path, enhanced: Mapping[str, Path], settings: PretrainedSettings, device: Device, out_dir: Path
) -> None:
    """Train the checkpoint further on the manifest's segments, as `settings.fine_tune` says."""
    if not (tuning := settings.fine_tune):
        raise InputError("the model's settings have no 'fine_tune' section")
    folder = locate(settings.checkpoint, "ctc")
    on_ranks(ranks_to_start(tuning, device), _fine_tune, manifest, enhanced, folder, tuning, device, out_dir)

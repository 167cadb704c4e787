"""Farfield's side of the GMM benchmarks: the scripts in steps/, called as a user would, and scoring for both sides."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import harness
import numpy as np
import yaml
from material import ROOT, Task

from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import read_hypotheses, texts
from farfield.gmm.model import read_training_summary
from farfield.gmm.settings import load_model_settings
from farfield.score.counting.alignment import count_errors
from farfield.score.statistics.bootstrap import Rate, estimate

Heard = Mapping[str, Sequence[str]]  # words by segment id; a segment that is missing counts as deleted


class Steps:
    """Each method runs one script, whose output is named after its part or model, and returns its timing."""

    def __init__(self, task: Task, folder: Path, threads: int, device: str = "cpu") -> None:
        self.task, self.folder, self._threads = task, folder, threads
        self._device = f"--device={device}"
        folder.mkdir(parents=True, exist_ok=True)

    def run(self, script: str, *arguments: str | Path) -> harness.Timing:
        return harness.command([sys.executable, ROOT / script, *arguments], self.folder, self._threads)()

    def features(self, part: str) -> harness.Timing:
        return self.run("steps/make_features.py", self.task.manifest(part), self.task.audio, part)

    def train(self, model: str) -> harness.Timing:
        after = ["--after", earlier] if (earlier := load_model_settings(model).after) else []
        return self.run("steps/train_gmm.py", self._device, "--model", model, *after, "train", self.task.lang, model)

    def align(self, model: str) -> harness.Timing:
        return self.run("steps/align.py", "test", self.task.lang, model, f"{model}.ali")

    def graph(self, model: str) -> harness.Timing:
        return self.run("steps/make_graph.py", self.task.lang, model, f"{model}.graph")

    def decode(self, model: str, *options: str, **settings: float) -> harness.Timing:
        """Of the test part. `settings` are those of an experiment's `decode` section."""
        (self.folder / "decode.yaml").write_text(yaml.safe_dump(settings))
        inputs = "test", self.task.lang, model, f"{model}.graph"
        return self.run("steps/decode.py", self._device, "--conf", "decode.yaml", *options, *inputs, f"{model}.decode")

    def heard(self, model: str) -> Heard:
        return read_words(self.folder / f"{model}.decode")


def read_words(decode_dir: Path) -> Heard:
    return texts(read_hypotheses(decode_dir))


def size_asked(model: str, model_dir: Path) -> tuple[int, int]:
    """The states and Gaussians that this model aimed at, which Kaldi is asked for too."""
    return load_model_settings(model).sizes(read_training_summary(model_dir)["training_frames"])


def errors(segments: Sequence[Segment], heard: Heard) -> np.ndarray:
    return np.array([sum(count_errors(segment.words, heard.get(segment.id, []))) for segment in segments])


def accuracies(segments: Sequence[Segment], ours: Heard, peer: Heard | None = None) -> dict[str, float]:
    """Verbatim WERs, and ours less the peer's with its paired 95 % interval over segments."""
    words, our_errors = np.array([len(segment.words) for segment in segments]), errors(segments, ours)
    figures = {"words": words.sum(), "wer": 100 * our_errors.sum() / words.sum()}
    if peer is not None:
        (gap,) = estimate([Rate((our_errors - errors(segments, peer))[:, None], words)], draws=2000, seed=0)
        figures["peer_wer"] = figures["wer"] - gap.value
        figures |= {"difference": gap.value, "difference_low": gap.low, "difference_high": gap.high}
    return figures

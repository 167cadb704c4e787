"""Speaker adaptation by CMLLR or by MLLR of the means, with one transform for speech and one for silence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from farfield.gmm.likelihood import Observations, observe
from farfield.gmm.linear import RowStatistics, row_statistics, solve
from farfield.gmm.mixtures import Mixtures
from farfield.gmm.posteriors import Accumulator, expected_parameters, posteriors
from farfield.gmm.settings import AdaptationSettings
from farfield.gmm.tree import NON_SPEECH_PDFS, SILENCE_PDFS


def _affine(transform: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    transform = transform.astype(vectors.dtype)
    result: np.ndarray = vectors @ transform[:, :-1].T
    result += transform[:, -1]
    return result


@dataclass(frozen=True)
class Transforms:
    """Two [D, D + 1] matrices, for the features if `constrained` and otherwise for the means."""

    constrained: bool
    speech: np.ndarray
    silence: np.ndarray
    back_offs: tuple[str, ...] = ()  # each way in which too little data made them simpler
    shifts: np.ndarray | None = None  # [pdfs, D], added to the means last

    def observe(self, frames: np.ndarray) -> Observations:
        if not self.constrained:
            return observe(frames)
        bonus = np.linalg.slogdet(self.silence[:, :-1])[1] - np.linalg.slogdet(self.speech[:, :-1])[1]
        return Observations(_affine(self.speech, frames), _affine(self.silence, frames), float(bonus))


def adapted(transforms: Transforms | None, mixtures: Mixtures, frames: np.ndarray) -> tuple[Mixtures, Observations]:
    """The model and the observations to use for a speaker."""
    if transforms is None:
        return mixtures, observe(frames)
    if not transforms.constrained:
        silent, spoken = np.split(mixtures.means, [mixtures.first[SILENCE_PDFS]])
        means = np.vstack([_affine(transforms.silence, silent), _affine(transforms.speech, spoken)])
        mixtures = replace(mixtures, means=means)
    if transforms.shifts is not None:
        mixtures = replace(mixtures, means=mixtures.means + transforms.shifts[mixtures.owner])
    return mixtures, transforms.observe(frames)


class Evidence(NamedTuple):
    """What one batch says about its speaker."""

    speech: RowStatistics
    silence: RowStatistics


def gather_evidence(
    mixtures: Mixtures, frames: np.ndarray, pdfs: np.ndarray, current: Transforms | None, constrained: bool, blocks: int
) -> Evidence:
    """A batch's evidence under the `current` transforms. Spoken noise and unaligned frames are left out."""
    current_mixtures, observations = adapted(current, mixtures, frames)
    seen = observations.along(pdfs)
    evidence = []
    for chosen in (pdfs >= NON_SPEECH_PDFS, (pdfs >= 0) & (pdfs < SILENCE_PDFS)):
        shares, _ = posteriors(current_mixtures, seen[chosen], pdfs[chosen])
        count = float(chosen.sum())
        if constrained:
            scaled_means, precisions = expected_parameters(mixtures, shares)
            evidence.append(row_statistics(count, precisions, scaled_means, frames[chosen], blocks))
        else:
            sums = Accumulator(*mixtures.means.shape).add(shares, frames[chosen]).statistics()
            used = sums.count > 0
            means, variances = mixtures.means[used], mixtures.variances[used]
            precisions = sums.count[used, None] / variances
            evidence.append(row_statistics(count, precisions, sums.total[used] / variances, means, blocks))
    return Evidence(*evidence)


def _pool(evidence: Sequence[Evidence]) -> Evidence:
    return Evidence(*(reduce(add, of_class) for of_class in zip(*evidence, strict=True)))


def _estimate(evidence: Evidence, settings: AdaptationSettings) -> Transforms:
    """A class short of frames takes the transform of both together, which is diagonal or none if they are too."""
    constrained, both = settings.method == "cmllr", evidence.speech + evidence.silence
    if both.count < min(settings.least_frames, settings.least_frames_diagonal):
        identity = np.eye(len(both.linear), len(both.linear) + 1)
        return Transforms(constrained, identity, identity, ("no transform",))
    if both.count < settings.least_frames:
        diagonal = solve(both, constrained, diagonal=True)
        return Transforms(constrained, diagonal, diagonal, ("one diagonal transform",))
    enough = {name: own.count >= settings.least_frames for name, own in evidence._asdict().items()}
    speech, silence = (solve(getattr(evidence, name) if enough[name] else both, constrained) for name in enough)
    return Transforms(
        constrained, speech, silence, tuple(f"pooled {name} transform" for name in enough if not enough[name])
    )


def estimate_transforms(
    evidence: Sequence[Evidence], postures: Sequence[str], settings: AdaptationSettings
) -> list[Transforms]:
    """Transforms for each of one speaker's batches, given each batch's evidence and posture."""
    of_speaker = _estimate(_pool(evidence), settings)
    if not settings.by_posture or len(set(postures)) == 1:
        return [of_speaker] * len(evidence)
    of_posture = {}
    for posture in set(postures):
        own = _pool([item for item, its in zip(evidence, postures, strict=True) if its == posture])
        of_posture[posture] = (
            _estimate(own, settings)
            if own.speech.count >= settings.least_frames_posture
            else replace(of_speaker, back_offs=(*of_speaker.back_offs, "speaker's transforms for a posture"))
        )
    return [of_posture[posture] for posture in postures]

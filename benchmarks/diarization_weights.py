"""Fits the weights of the cues in farfield/diarize/naming.py on the `tune` meetings, and prints them.

Each meeting is heard through 8, 4, 2 and 1 of its channels. Logistic regression learns from the pairs of groups that
come up while pieces are merged, first by the weights in the code and then by its own.
"""

import harness  # isort: skip
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from diarization_meetings import KINDS, meeting
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from farfield.audio.reader import open_audio
from farfield.diarize.naming import WEIGHTS, Clue, Groups
from farfield.diarize.segmentation import Segmentation
from farfield.diarize.space_and_voice import SpaceAndVoice
from farfield.frontend.block import Context

ARRAYS = (range(8), range(0, 8, 2), (0, 4))
ROUNDS = 3
RIDGE = 2e-5


class Example(NamedTuple):
    segmentation: Segmentation
    clues: list[Clue]
    talkers: np.ndarray  # whose each clue truly is


def true_talkers(clues: Sequence[Clue], powers: np.ndarray) -> np.ndarray:
    """For each piece, the talker whose own sound rises and falls most like its share."""
    levels = (powers / np.quantile(powers, 0.99, axis=1, keepdims=True).clip(1e-12)) ** 0.3
    levels /= levels.sum(0) + 0.1
    found = []
    for clue in clues:
        start = max(clue.stretch.start - 10, 0)
        near = levels[:, start : clue.stretch.end + 10]
        found.append((near @ clue.stretch.within(start, near.shape[1]) / (np.linalg.norm(near, axis=1) + 0.5)).argmax())
    return np.array(found)


def pairs_met(example: Example, weights: np.ndarray, cosines: tuple[float, float]) -> Iterator[tuple[np.ndarray, ...]]:
    """Cues, whether they are of one talker, and how much is at stake. Only right merges are made."""
    groups = Groups(example.clues, example.segmentation, cosines)
    odds = np.full((len(example.clues),) * 2, -np.inf)

    def judge(group: int) -> tuple[np.ndarray, ...]:
        others = np.setdiff1d(groups.labels, group)
        cues, same = groups.cues(group, others), example.talkers[others] == example.talkers[group]
        odds[group, others] = odds[others, group] = np.where(same, cues @ weights, -np.inf)
        stake = np.minimum(groups.seconds[others], groups.seconds[group]).clip(max=12)
        return cues, same, stake / max(len(others), 1)

    yield from map(judge, range(len(odds)))
    while np.isfinite(odds.max()):
        group, other = divmod(int(odds.argmax()), len(odds))
        groups.merge(group, other)
        odds[other] = odds[:, other] = -np.inf
        yield judge(group)


def fit(examples: Sequence[Example], weights: np.ndarray, cosines: tuple[float, float]) -> np.ndarray:
    for _ in range(ROUNDS):
        pairs = (pair for example in examples for pair in pairs_met(example, weights, cosines))
        cues, same, stake = map(np.concatenate, zip(*pairs, strict=True))
        signed, stake = cues * np.where(same, 1, -1)[:, None], stake / stake.sum()

        def loss(w: np.ndarray, signed: np.ndarray = signed, stake: np.ndarray = stake) -> tuple[float, np.ndarray]:
            odds = signed @ w
            return RIDGE * w @ w - stake @ log_expit(odds), 2 * RIDGE * w - (stake * expit(-odds)) @ signed

        weights = minimize(loss, weights, jac=True).x
    return weights


def main() -> None:
    options, method = harness.parse(harness.parser(__doc__)), SpaceAndVoice()
    examples: tuple[list[Example], list[Example]] = [], []
    for kind, count in KINDS.items():
        for number in range(count):
            path = meeting(options.data, options.work_dir / "diarization", "tune", kind, number)
            for channels in (*ARRAYS, (0,)):
                segmentation, found = method.listen(open_audio([path]).select(channels), Context(path.stem))
                talkers = true_talkers(clues := list(found), np.load(path.with_name("powers.npy")))
                examples[len(channels) == 1].append(Example(segmentation, clues, talkers))
    given, cosines = np.array(list(WEIGHTS.values())).T, (method.other_voice, method.same_voice)
    fitted = [fit(own, weights, cosines) for own, weights in zip(examples, given, strict=True)]
    for name, array, channel in zip(WEIGHTS, *fitted, strict=True):
        print(f'    "{name}": ({array:.2f}, {channel:.2f}),')


if __name__ == "__main__":
    main()

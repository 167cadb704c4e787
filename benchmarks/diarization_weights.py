"""Fits the diariser on the `tune` meetings: writes farfield/diarize/voice_space.npz, and prints groups.py's weights.

Each meeting is heard through eight channels and through one, and some through two or four. Logistic regression learns
from the pairs of groups that come up while pieces are merged. It sees a meeting's voices in a space that was fitted
without them, since that is how users' voices are seen.
"""

import harness  # isort: skip
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from diarization_meetings import KINDS, POWER_HOP, meeting, read_turns
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from farfield.audio.reader import open_audio
from farfield.diarize.groups import WEIGHTS, Clue, Groups
from farfield.diarize.segmentation import HOP, Windows
from farfield.diarize.space_and_voice import SpaceAndVoice
from farfield.diarize.voices import CEPSTRA, VOICE_SPACE_FILE, VoiceScale, VoiceSpace, voice_features
from farfield.frontend.block import Context

SMALL_ARRAYS = ((0, 4), (0, 2, 4, 6))
SCALE = VoiceScale(SpaceAndVoice().other_voice, SpaceAndVoice().same_voice)
CEPSTRUM_WEIGHT = 3
STRANGER = 1.3  # a voice that the space was not fitted on lies so much further out
ROUNDS = 2
RIDGE = 5e-6
OF_PLACES = ("place", "sure place", "recent place", "roaming", "either roams", "alternation")
# Each talker here says much, so the fit cannot learn that two seconds which run on into another's are seldom a talker.
BOUNDS = {"agreement on little": (4, None)}


class Example(NamedTuple):
    windows: Windows
    clues: list[Clue]
    talkers: np.ndarray  # whose each clue truly is
    synthetic: bool


class RawVoices(SpaceAndVoice):
    def voices(self, speech: Sequence[np.ndarray]) -> np.ndarray:
        return voice_features(speech)


def true_talkers(clues: Sequence[Clue], powers: np.ndarray) -> np.ndarray:
    """For each piece, the talker whose own sound rises and falls most like its share."""
    powers = uniform_filter1d(powers, 3).clip(0)[:, 1 :: HOP // POWER_HOP]
    levels = (powers / np.quantile(powers, 0.99, axis=1, keepdims=True).clip(1e-12)) ** 0.3
    levels /= levels.sum(0) + 0.1
    found = []
    for clue in clues:
        start = max(clue.stretch.start - 5, 0)
        near = levels[:, start : clue.stretch.end + 5]
        found.append(
            (near @ clue.stretch.within(start, near.shape[1]) / (np.linalg.norm(near, axis=1) + 0.35)).argmax()
        )
    return np.array(found)


def heard(path: Path, channels: Sequence[int]) -> Example:
    windows, found = RawVoices().listen(open_audio([path]).select(channels), Context(path.stem))
    names = np.unique([name for name, *_ in read_turns(path.with_suffix(".rttm"))])
    talkers = names[true_talkers(clues := list(found), np.load(path.with_name("powers.npy")))]
    return Example(windows, clues, talkers, path.stem.startswith("replayed"))


def fit_space(examples: Sequence[Example], without: Collection[str] = ()) -> VoiceSpace:
    """Within-class covariance normalisation over the recorded talkers, shrunk half way to the identity."""
    by_talker = defaultdict(list)
    for example in examples:
        for clue, talker in zip(example.clues, example.talkers, strict=True):
            if not example.synthetic and talker not in without:
                by_talker[talker].append(clue)
    centres, deviations = [], []
    for clues in by_talker.values():
        voices, seconds = np.array([clue.voice for clue in clues]), np.array([clue.seconds for clue in clues])
        centres.append(np.average(voices, 0, seconds))
        deviations += list((voices - centres[-1]) * np.sqrt(seconds.clip(max=3))[:, None])
    mean, spread = np.mean(centres, 0), np.var(deviations, 0)
    spread[:-CEPSTRA] = spread[:-CEPSTRA].mean()
    spread[-CEPSTRA:] /= CEPSTRUM_WEIGHT**2
    values, vectors = np.linalg.eigh(np.cov(np.array(deviations) / np.sqrt(spread), rowvar=False))
    matrix = vectors / np.sqrt(values + values.mean()) / np.sqrt(spread)[:, None]
    usual = STRANGER * np.median(np.linalg.norm((centres - mean) @ matrix, axis=1))
    return VoiceSpace(mean, matrix / usual)


def as_strangers(example: Example, examples: Sequence[Example]) -> Example:
    space = fit_space(examples, set(example.talkers))
    return example._replace(clues=[replace(clue, voice=space.apply(clue.voice)) for clue in example.clues])


def pairs_met(example: Example, weights: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Cues, whether they are of one talker, and how much is at stake. Only right merges are made."""
    groups = Groups(example.clues, example.windows, SCALE)
    odds = np.full((len(example.clues),) * 2, -np.inf)

    def judge(group: int) -> tuple[np.ndarray, ...]:
        others = np.setdiff1d(groups.labels, group)
        named, same = groups.cues(group, others), example.talkers[others] == example.talkers[group]
        cues = np.array([named[name] for name in WEIGHTS]).T
        odds[group, others] = odds[others, group] = np.where(same, cues @ weights, -np.inf)
        seconds = np.minimum(groups.seconds[others], groups.seconds[group]).clip(max=12)
        # Large groups decide the count, and replays are few.
        stake = seconds * np.where(seconds > 3, 3, 1) * (2 if example.synthetic else 1)
        return cues, same, stake / max(len(others), 1)

    yield from map(judge, range(len(odds)))
    while np.isfinite(odds.max()):
        group, other = divmod(int(odds.argmax()), len(odds))
        groups.merge(group, other)
        odds[other] = odds[:, other] = -np.inf
        yield judge(group)


def fit_weights(examples: Sequence[Example], weights: np.ndarray) -> np.ndarray:
    unused = OF_PLACES if examples[0].clues[0].position is None else ()
    bounds = [(0, 0) if name in unused else BOUNDS.get(name, (None, None)) for name in WEIGHTS]
    for _ in range(ROUNDS):
        pairs = (pair for example in examples for pair in pairs_met(example, weights))
        cues, same, stake = map(np.concatenate, zip(*pairs, strict=True))
        signed, stake = cues * np.where(same, 1, -1)[:, None], stake / stake.sum()

        def loss(w: np.ndarray, signed: np.ndarray = signed, stake: np.ndarray = stake) -> tuple[float, np.ndarray]:
            odds = signed @ w
            return RIDGE * w @ w - stake @ log_expit(odds), 2 * RIDGE * w - (stake * expit(-odds)) @ signed

        weights = minimize(loss, weights, jac=True, bounds=bounds).x
    return weights


def main() -> None:
    options = harness.parse(harness.parser(__doc__))
    arrays, channels = [], []
    for kind, count in KINDS.items():
        for number in range(count):
            path = meeting(options.data, options.work_dir / "diarization", "tune", kind, number)
            arrays.append(heard(path, range(8)))
            channels.append(heard(path, [0]))
            if kind != "replayed" and number < 4:
                arrays.append(heard(path, SMALL_ARRAYS[number % 2]))
    space = fit_space(arrays + channels)
    np.savez(VOICE_SPACE_FILE, mean=space.mean.astype(np.float32), matrix=space.matrix.astype(np.float16))
    fitted = [
        fit_weights([as_strangers(example, arrays + channels) for example in own], given)
        for own, given in zip((arrays, channels), np.array(list(WEIGHTS.values())).T, strict=True)
    ]
    for name, array, channel in zip(WEIGHTS, *fitted, strict=True):
        print(f'    "{name}": ({array:.2f}, {channel:.2f}),')


if __name__ == "__main__":
    main()

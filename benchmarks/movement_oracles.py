#!/usr/bin/env python3
"""What `tracked` would gain from the simulator's truth, in Parakeet's errors on talkers who stand and move.

    benchmarks/movement_oracles.py --speech DIR

Each meeting is simulated twice: as planned, and with each talker held still through each turn.
"""

import harness  # isort: skip
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from separation_peers import open_array, read_meeting

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import SPEED_OF_SOUND
from farfield.audio.reader import open_audio
from farfield.audio.signal import Signal
from farfield.corpus.manifests import Segment
from farfield.frontend import tracked
from farfield.frontend.block import Context
from farfield.frontend.gss import Gss
from farfield.frontend.guided import Window
from farfield.frontend.kernels.shares import Shares
from farfield.frontend.tracked import Tracked
from farfield.recognisers.finding import load_recogniser
from farfield.recognisers.recogniser import Utterances
from farfield.score.counting.alignment import count_errors
from farfield.simulate import render
from farfield.simulate.corpus import simulate_corpus
from farfield.simulate.motion import HeadTrack, follow
from farfield.simulate.records import TRUTH_FILE
from farfield.simulate.settings import SimulationSettings


def held_still(plan, index, talker, speech, times, rng) -> HeadTrack:
    """The talker keeps, through each turn, the pose of its middle."""
    poses = np.arange(len(times))
    for start, end in speech:
        first, middle, last = np.searchsorted(times, [start - 0.2, (start + end) / 2, end + 0.2])
        poses[first:last] = middle
    return follow(plan, index, talker, speech, times, rng)[poses]


def simulated(folder: Path, speech: Path, settings: SimulationSettings, following) -> list[Path]:
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with mock.patch.object(render, "follow", following), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (made := Path(scratch) / "corpus").mkdir()
            simulate_corpus(settings, speech, None, made)
            made.rename(folder)
    return sorted(path.parent for path in folder.glob("*/audio"))


def with_true_masks(meeting: Path) -> Tracked:
    class TrueMasks(Tracked):
        def shares(self, window: Window, context: Context) -> Iterator[Shares]:
            for piece, found in zip(window.pieces, super().shares(window, context), strict=True):
                start, stop = piece.target.start, piece.target.stop
                path = meeting / "audio" / f"{meeting.name}.Direct-{piece.segment.headset}.wav"
                direct = self.analyse(open_audio(path), window.offset + start, window.offset + stop)[:, 0]
                own, rest = np.abs(direct) ** 2, np.abs(window.frames(start, stop)[:, 0] - direct) ** 2
                yield found._replace(own=own / (own + rest + 1e-20))

    return TrueMasks()


def with_true_positions(meeting: Path, segments: list[Segment], audio: Signal) -> dict[str, np.ndarray]:
    """`follow_talker` is replaced by the delays from the mouth to each microphone."""
    truth, pending = np.load(meeting / TRUTH_FILE), []

    class TruePositions(Tracked):
        def shares(self, window: Window, context: Context) -> list[Shares]:
            step = self.frames_in(self.step_seconds)
            for piece in window.pieces:
                times = (window.offset + np.arange(piece.target.start, piece.target.stop, step) + step / 2) * self.hop
                poses = np.searchsorted(truth["times"][:-1], times / SAMPLE_RATE)
                mouths = truth["positions"][list(truth["headsets"]).index(piece.segment.headset), poses]
                delays = np.linalg.norm(mouths[:, None] - truth["microphones"], axis=-1) / SPEED_OF_SOUND * SAMPLE_RATE
                pending.append((delays - delays.mean(1, keepdims=True)).astype(np.float32))
            return super().shares(window, context)

    with mock.patch.object(tracked, "follow_talker", lambda *_: pending.pop(0)):
        return separated(TruePositions(), audio, segments)


def with_still_filter(still: Signal) -> Tracked:
    class StillFilter(Tracked):
        def dereverberate(self, audio: Signal, start: int, stop: int, context: Context) -> np.ndarray:
            """The filter is recovered from what WPE takes out of the still meeting, and applied to this one."""
            history = self.delay + self.taps - 1
            theirs, ours = (self.analyse(one, start - history, stop) for one in (still, audio))
            removed, out = theirs[..., history:] - super().dereverberate(still, start, stop, context), []
            for both, echo in zip(zip(theirs, ours, strict=True), removed, strict=True):
                known, past = (np.vstack([y[:, tap : tap + stop - start] for tap in range(self.taps)]) for y in both)
                known = known[:, ::4].astype(complex)
                weights = np.linalg.solve(known.conj() @ known.T, known.conj() @ echo[:, ::4].T).T
                out.append(both[1][:, history:] - weights.astype(np.complex64) @ past)
            return np.array(out)

    return StillFilter()


def separated(block: Gss | Tracked, audio: Signal, segments: list[Segment]) -> dict[str, np.ndarray]:
    wanted = [segment for segment in segments if segment.movement == "stand_H+"]
    context = Context(activity=segments, wanted=wanted, device="cpu")
    return {segment.id: samples for segment, samples in block.process_segments(audio, context)}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--speech", type=Path, required=True, metavar="DIR", help="LibriSpeech or a Kaldi folder")
    parser.add_argument("--minutes", type=float, default=5, help="of speech, in four meetings (default: 5)")
    options = harness.parse(parser)
    shares = (0.1, 0.1, 0.0, 0.8)
    settings = SimulationSettings(seed=31, test_only=True, speech_minutes=options.minutes, class_shares=shares)
    folder = options.work_dir / f"movement_oracles_{options.minutes:g}"
    kinds = {"moving": follow, "still": held_still}
    corpora = [simulated(folder / name, options.speech, settings, following) for name, following in kinds.items()]
    recognise, errors, words = load_recogniser("parakeet").load(None, "cpu"), defaultdict(int), 0
    for meeting, twin in zip(*corpora, strict=True):
        audio, still, segments = open_array(meeting), open_array(twin), read_meeting(meeting)
        outputs = {
            "gss": separated(Gss(), audio, segments),
            "tracked, no post-filter": separated(Tracked(post_filter="none"), audio, segments),
            "tracked": separated(Tracked(), audio, segments),
            "with true masks": separated(with_true_masks(meeting), audio, segments),
            "with true positions": with_true_positions(meeting, segments, audio),
            "with a still room's WPE filter": separated(with_still_filter(still), audio, segments),
            "with nobody moving": separated(Tracked(), still, segments),
        }
        scored = [segment for segment in segments if segment.id in outputs["gss"]]
        words += sum(len(segment.words) for segment in scored)
        for name, signals in outputs.items():
            said = recognise(Utterances(scored, lambda segment, signals=signals: signals[segment.id][None]))
            errors[name] += sum(sum(count_errors(one.words, [word.text for word in said[one.id]])) for one in scored)
        print(meeting.name, words, "words so far; errors:", dict(errors), file=sys.stderr)
    rates = {name: 100 * count / words for name, count in errors.items()}
    harness.report([harness.Row("movement_oracles", "", accuracies=rates, note=f"WER on {words} words")], options)


if __name__ == "__main__":
    main()

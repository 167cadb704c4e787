"""What the post-filter learns from: `tracked`'s beamformer in simulated meetings, beside each talker's direct sound."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from farfield.audio import to_samples
from farfield.audio.reader import open_audio
from farfield.corpus.manifests import Segment
from farfield.frontend.block import Context
from farfield.frontend.calibration import calibrate
from farfield.frontend.post_filter import band_measures, band_weights
from farfield.frontend.tracked import Tracked
from farfield.simulate.planning import plan_corpus
from farfield.simulate.records import TIMELINE_FILE, MeetingPlan, Room, Timeline
from farfield.simulate.render import render_meeting
from farfield.simulate.settings import SimulationSettings

_MEASURED = slice(3, None, 4)  # the meetings that take measured responses, if there are any
_CHANNELS = (8, 4, 8, 2, 6, 4, 3)  # in turn

log = logging.getLogger(__name__)


def _plans(settings: SimulationSettings, speech: Path | None, responses: Path | None) -> list[MeetingPlan]:
    with TemporaryDirectory() as folder:
        plan_corpus(settings, speech, None, Path(folder), responses)
        return [MeetingPlan.read(path) for path in sorted(Path(folder).iterdir(), key=lambda path: path.name[2:])]


def _in_another_room(plan: MeetingPlan, settings: SimulationSettings, rng: np.random.Generator) -> MeetingPlan:
    """A corpus has three rooms, which a network could learn by heart."""
    if not isinstance(plan.room, Room):
        return plan
    size = plan.room.size + rng.uniform(0, [3, 3, 1]) * rng.random()
    room = plan.room.model_copy(update={"size": tuple(size.tolist()), "rt60": rng.uniform(*settings.rt60)})
    return plan.model_copy(update={"room": room})


def _examples_in(folder: Path, channels: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    timeline, block = Timeline.read(folder / TIMELINE_FILE), Tracked()
    array = open_audio(sorted((folder / "audio").glob("*.Array1-*.wav")))
    audio = array.select(sorted(rng.permutation(array.num_channels)[:channels].tolist()))
    turns = []
    for number, turn in enumerate(timeline.turns):
        who = timeline.talkers[turn.talker]
        segment = Segment(str(number), timeline.id, who.name, to_samples(turn.start), to_samples(turn.end), "")
        turns.append(replace(segment, headset=who.headset))
    context = Context(timeline.id, turns, turns, device="cpu")
    calibration = calibrate(audio, None, timeline.id)
    for window in block.windows(audio, context):
        for piece, beamformed in zip(window.pieces, block.beamformed(window, calibration, context), strict=True):
            direct = open_audio(folder / "audio" / f"{timeline.id}.Direct-{piece.segment.headset}.wav")
            clean = block.analyse(direct, window.offset + piece.target.start, window.offset + piece.target.stop)[:, 0]
            yield np.concatenate([band_measures(*beamformed), [band_weights(len(clean)) @ np.square(np.abs(clean))]])


def make_examples(settings: SimulationSettings, speech: Path | None, responses: Path | None) -> Iterator[np.ndarray]:
    """For each turn, [8, bands, frames]: its `band_measures`, and then the power of its direct sound."""
    plans = _plans(settings, speech, None)
    if responses:
        plans[_MEASURED] = _plans(settings, speech, responses)[_MEASURED]
    for number, plan in enumerate(plans):
        log.info("Meeting %d of %d", number + 1, len(plans))
        rng = settings.rng("post-filter", number)
        with TemporaryDirectory() as name:
            _in_another_room(plan, settings, rng).write((folder := Path(name)) / "plan.json")
            render_meeting(folder / "plan.json", folder)
            yield from _examples_in(folder, _CHANNELS[number % len(_CHANNELS)], rng)

"""From a meeting's plan to its audio, its timeline and the truth about where everyone was."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.corpus.ami import ARRAY_SIZE, array_name
from farfield.jobs.threads import ordered_map
from farfield.simulate import conversation
from farfield.simulate.measured_mixer import MeasuredMixer
from farfield.simulate.mixer import Mixer
from farfield.simulate.motion import HeadTrack, follow
from farfield.simulate.recorded import read_utterance
from farfield.simulate.records import (
    FORMAT_VERSION,
    TIMELINE_FILE,
    TRUTH_FILE,
    MeasuredArray,
    MeetingPlan,
    PlannedTurn,
    Span,
    Timeline,
)
from farfield.simulate.room import HOP, array_positions
from farfield.simulate.voices import Synthesiser, estimate_seconds

log = logging.getLogger(__name__)

_CLOSING_SECONDS = 1.0


@dataclass(frozen=True)
class _Clip:
    """An utterance's dry samples, which wait on disk so that memory does not grow with the meeting."""

    path: Path
    offset: int  # in bytes
    length: int
    times: np.ndarray  # (tokens, 2)

    @property
    def seconds(self) -> float:
        return float(self.times[-1, 1] - self.times[0, 0])


def meeting_inputs(plan_file: Path) -> list[Path]:
    """The user's files that rendering this plan reads."""
    plan = MeetingPlan.read(plan_file)
    recordings = {utterance.excerpt.path for utterance in plan.utterances if utterance.excerpt}
    recordings |= {talker.seat.path for talker in plan.talkers if talker.seat}
    voices = {talker.voice.name for talker in plan.talkers if talker.voice and talker.voice.name.endswith(".onnx")}
    return sorted(recordings | {Path(name + ending) for name in voices for ending in ("", ".json")})


def _speak(plan: MeetingPlan, scratch: Path) -> list[_Clip]:
    """The dry speech of every utterance. Each voice is loaded once and works through its utterances in order."""
    sources = [talker.voice.name if talker.voice else talker.name for talker in plan.talkers]

    def speak_all(source: str) -> dict[int, _Clip]:
        first = sources.index(source)
        synthesiser = Synthesiser(source, (plan.seed + first) % 2**31) if plan.talkers[first].voice else None
        clips, path = {}, scratch / str(first)
        pace = np.ones(len(sources))  # each talker's seconds for one estimated second, learnt on the way
        with path.open("wb") as file:
            for index, utterance in enumerate(plan.utterances):
                if sources[utterance.talker] != source:
                    continue
                voice = plan.talkers[utterance.talker].voice
                if not (synthesiser and voice):
                    spoken = read_utterance(utterance)
                elif plan.overlap is not None:
                    spoken = synthesiser.say(utterance, voice)
                else:
                    natural = pace[utterance.talker] * estimate_seconds(utterance.ipa)
                    stretch = float(np.clip(utterance.seconds / natural, 0.6, 1.5))
                    spoken = synthesiser.say(utterance, voice, stretch)
                    pace[utterance.talker] *= (np.ptp(spoken.times) / (natural * stretch)) ** min(0.05 * natural, 0.3)
                clips[index] = _Clip(path, file.tell(), len(spoken.samples), spoken.times)
                file.write(spoken.samples.astype(np.float32).tobytes())
        return clips

    clips = {index: clip for some in ordered_map(speak_all, dict.fromkeys(sources)) for index, clip in some.items()}
    return [clips[index] for index in range(len(clips))]


def _replay_starts(plan: MeetingPlan, seconds: np.ndarray) -> np.ndarray:
    """The annotated starts, put off where the talker's phrase before has run long."""
    free = np.full(len(plan.talkers), 2 * conversation.MARGIN)
    starts = []
    for utterance, length in zip(plan.utterances, seconds, strict=True):
        starts.append(max(utterance.start, free[utterance.talker]))
        free[utterance.talker] = starts[-1] + length
    return np.array(starts)


def _timeline(plan: MeetingPlan, clips: list[_Clip], starts: np.ndarray, rng: np.random.Generator) -> Timeline:
    ends = starts + [clip.seconds for clip in clips]
    seconds = round(float(ends.max()) + _CLOSING_SECONDS, 2)
    talkers, turns = [], []
    for number, talker in enumerate(plan.talkers):
        own = [index for index, utterance in enumerate(plan.utterances) if utterance.talker == number]
        generated = plan.overlap is not None
        for _, members in groupby(own, key=lambda index: index if generated else plan.utterances[index].segment):
            tokens = [
                Span(token, *np.round(times - clips[index].times[0, 0] + starts[index], 3))
                for index in members
                for token, times in zip(plan.utterances[index].tokens, clips[index].times, strict=True)
            ]
            start, end = tokens[0].start - conversation.MARGIN, tokens[-1].end + conversation.MARGIN
            turns.append(PlannedTurn(talker=number, start=round(start, 3), end=round(end, 3), tokens=tokens))
        if generated and not talker.seat:
            timed = [(plan.utterances[index], starts[index], ends[index]) for index in own]
            movement, head = conversation.annotate(timed, seconds, rng)
            talker = talker.model_copy(update={"movement": movement, "head": head})
        talkers.append(talker)
    turns.sort(key=lambda turn: turn.start)
    measured = plan.room if isinstance(plan.room, MeasuredArray) else None
    return Timeline(id=plan.id, part=plan.part, seconds=seconds, talkers=talkers, turns=turns, measured=measured)


def _write_truth(path: Path, plan: MeetingPlan, times: np.ndarray, tracks: list[HeadTrack]) -> None:
    room = plan.computed_room
    np.savez(
        path,
        version=FORMAT_VERSION,
        times=times,
        headsets=[talker.headset for talker in plan.talkers],
        positions=np.array([track.mouth for track in tracks], np.float32),
        azimuth_deg=np.array([np.degrees(track.azimuth) % 360 for track in tracks], np.float32),
        elevation_deg=np.array([np.degrees(track.elevation) for track in tracks], np.float32),
        microphones=array_positions(room),
        room_size=room.size,
        fan=room.fan,
        rt60=room.rt60,
        snr_db=plan.snr_db,
    )


def _follow_talkers(
    plan: MeetingPlan, timeline: Timeline, times: np.ndarray, rng: np.random.Generator
) -> list[HeadTrack]:
    return [
        follow(plan, index, talker, [(t.start, t.end) for t in timeline.turns if t.talker == index], times, rng)
        for index, talker in enumerate(timeline.talkers)
    ]


def _write_audio(
    folder: Path,
    plan: MeetingPlan,
    mixer: Mixer | MeasuredMixer,
    clips: list[_Clip],
    firsts: np.ndarray,
    gains: np.ndarray,
    length: int,
) -> None:
    """Mix the clips, which begin at the samples `firsts`, block by block into one file for each channel."""
    microphones = plan.room.size if isinstance(plan.room, MeasuredArray) else ARRAY_SIZE
    channels = [array_name(channel) for channel in range(microphones)]
    channels += [f"{kind}-{talker.headset}" for kind in ("Headset", "Direct") for talker in plan.talkers]
    lasts, clipped = firsts + [clip.length for clip in clips], 0
    folder.mkdir()
    with ExitStack() as stack:
        files = [
            stack.enter_context(soundfile.SoundFile(folder / f"{plan.id}.{name}.wav", "w", SAMPLE_RATE, 1, "PCM_16"))
            for name in channels
        ]
        for start in range(0, length + mixer.LATENCY, mixer.block):
            dry = np.zeros((len(plan.talkers), mixer.block), np.float32)
            for index in np.flatnonzero((firsts < start + mixer.block) & (lasts > start)):
                first, last = max(firsts[index], start), min(lasts[index], start + mixer.block)
                offset = clips[index].offset + 4 * (first - firsts[index])
                samples = np.fromfile(clips[index].path, np.float32, last - first, offset=offset)
                dry[plan.utterances[index].talker, first - start : last - start] += gains[index] * samples
            mixed = mixer.mix(dry)[:, max(0, mixer.LATENCY - start) : length + mixer.LATENCY - start]
            mixed = np.rint(mixed * 32768)
            clipped += int(np.count_nonzero(np.abs(mixed) > 32767))
            for file, samples in zip(files, mixed.clip(-32767, 32767).astype(np.int16), strict=True):
                file.write(samples)
    if clipped:
        log.warning("%s: %d samples were clipped", plan.id, clipped)


def render_meeting(plan_file: Path, out_dir: Path) -> None:
    """Fill `out_dir` with audio/, timeline.json and, for a computed room, truth.npz."""
    plan = MeetingPlan.read(plan_file)
    rng = np.random.default_rng(plan.seed)
    with TemporaryDirectory(dir=out_dir) as scratch:
        clips = _speak(plan, Path(scratch))
        seconds = np.array([clip.seconds for clip in clips])
        if plan.overlap is None:
            starts = _replay_starts(plan, seconds)
        else:
            starts = conversation.schedule(plan.utterances, seconds, plan.overlap, rng)
        timeline = _timeline(plan, clips, starts, rng)
        timeline.write(out_dir / TIMELINE_FILE)

        length = to_samples(timeline.seconds)
        times = np.arange(length // HOP + 1) * HOP / SAMPLE_RATE
        if not (seats := [talker.seat for talker in plan.talkers if talker.seat]):
            tracks = _follow_talkers(plan, timeline, times, rng)
            _write_truth(out_dir / TRUTH_FILE, plan, times, tracks)

        # Talkers differ in loudness, and each varies from one utterance to the next.
        owners = [utterance.talker for utterance in plan.utterances]
        gains = 10 ** ((rng.uniform(-2, 2, len(plan.talkers))[owners] + rng.uniform(-1.5, 1.5, len(clips))) / 20)
        powers = np.zeros((len(plan.talkers), len(times)))
        for owner, gain, start, span in zip(owners, gains, starts, seconds, strict=True):
            powers[owner, slice(*np.searchsorted(times, [start, start + span]))] = gain**2
        firsts = np.array([to_samples(start - clip.times[0, 0]) for start, clip in zip(starts, clips, strict=True)])
        mixer = MeasuredMixer(seats, plan.snr_db, powers, rng) if seats else Mixer(plan, tracks, powers, rng)
        _write_audio(out_dir / "audio", plan, mixer, clips, firsts, gains, length)
    talking = np.count_nonzero(powers, axis=0)
    overlap = (talking > 1).sum() / max(1, (talking > 0).sum())
    summary = f"{timeline.seconds / 60:.1f} minutes, {seconds.sum() / 60:.1f} of speech, {100 * overlap:.1f} % overlap"
    log.info("%s: %s", plan.id, summary)

"""`farfield enhance --frontend ds8` beside BeamformIt with its AMI settings: whole commands on the same files.

The meeting is simulated: LibriSpeech talkers through measured 8-channel room responses, with overlap and noise.
STOI is measured against each turn's direct sound. For word errors, see beamformit_block.py.
"""

import harness  # isort: skip
import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from beamformit_block import OUTPUT, beamformit_command, write_channels
from pystoi import stoi
from scipy.signal import correlate, fftconvolve

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import spool

ROOM, SCENE_SECONDS = "MediumRoom1", 120
COPIES = {"tiny": 1, "small": 15, "large": 60}  # of the scene, end to end
Turns = list[tuple[int, np.ndarray]]  # where each starts, and its direct sound at the first microphone


def make_scene(data: Path, room: str, seconds: int = SCENE_SECONDS, snr_db: float = 15) -> tuple[np.ndarray, Turns]:
    """[8, samples] of four talkers at the room's four measured places, and their turns."""
    random = np.random.default_rng(0)
    responses = [soundfile.read(path, dtype="f4")[0].T for path in sorted(data.glob(f"room_responses/*{room}*.wav"))]
    talkers = [sorted(folder.rglob("*-*-*.*")) for folder in sorted(data.glob("librispeech/dev-clean/*"))]
    mixture, turns, start, talker = np.zeros((8, (seconds + 10) * SAMPLE_RATE), np.float32), [], 0, 0
    while start < (seconds - 6) * SAMPLE_RATE:
        talker = (talker + random.integers(1, len(responses))) % len(responses)
        speech = soundfile.read(talkers[talker][len(turns)], int(random.uniform(1.5, 6) * SAMPLE_RATE), dtype="f4")[0]
        response = responses[talker][:, :SAMPLE_RATE]
        onset = np.argmax(np.abs(response[0]) > np.abs(response[0]).max() / 2)
        heard = fftconvolve(speech[None], response, axes=1)
        level = 0.02 / heard[:, : len(speech)].std()
        mixture[:, start : start + heard.shape[1]] += level * heard
        turns.append((start, level * fftconvolve(speech, response[0, : onset + 40])))
        start += len(speech) + int(random.uniform(-1, 0.8) * SAMPLE_RATE)
    # Steady noise through the late part of the responses is diffuse.
    tails = [response[:, 3200:8000] for response in responses]
    hisses = random.standard_normal((len(tails), 1, mixture.shape[1] + 4799), np.float32)
    noise = sum(fftconvolve(hiss, tail, "valid", axes=1) for hiss, tail in zip(hisses, tails, strict=True))
    mixture += noise * (0.02 * 10 ** (-snr_db / 20) / np.std(noise))
    return mixture[:, : seconds * SAMPLE_RATE], turns


def mean_stoi(output: np.ndarray, turns: Turns) -> float:
    """Each turn is first aligned, as the two tools may choose different reference channels."""
    scores = []
    for start, direct in turns[1:]:
        around = output[start - 32 : start + len(direct) + 32]
        shift = np.argmax(correlate(around, direct, "valid"))
        scores.append(stoi(direct, around[shift : shift + len(direct)], SAMPLE_RATE))
    return float(np.mean(scores))


def row(options: argparse.Namespace) -> harness.Row:
    if not options.data:
        return harness.Row("ds8", "BeamformIt", note="needs --data")
    scene, turns = make_scene(options.data, ROOM)
    copies, program = COPIES[options.size], shutil.which("BeamformIt")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with spool([scene] * copies, folder) as audio:
            channels = write_channels(audio, folder)
        enhance = [harness.FARFIELD, "enhance", "--frontend", "ds8", "--nj", str(options.threads), "-o", "ds8.wav"]
        peer = harness.command(beamformit_command(program, channels), folder, options.threads) if program else None
        timings = harness.compare(harness.command(enhance + channels, folder, options.threads), peer, options.repeats)
        outputs = {"stoi": "ds8.wav", "one_microphone_stoi": channels[0].name} | ({"peer_stoi": OUTPUT} if peer else {})
        heard = {side: soundfile.read(folder / file, scene.shape[1])[0] for side, file in outputs.items()}
    note = f"{copies * SCENE_SECONDS // 60} min of 8 channels, simulated" + (
        "" if peer else "; BeamformIt is not on PATH"
    )
    return harness.Row("ds8", "BeamformIt", *timings, {side: mean_stoi(heard[side], turns) for side in heard}, note)


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report([row(options)], options)

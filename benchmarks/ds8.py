#!/usr/bin/env python3
"""`farfield enhance --frontend ds8` beside BeamformIt with its AMI settings: whole commands on the same files.

The meeting is simulated: LibriSpeech talkers through measured 8-channel room responses, with overlap and noise.
STOI is measured against each turn's direct sound. For word errors, see beamformit_block.py.
"""

import os
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import soundfile
from beamformit_block import OUTPUT, beamformit_command, write_channels
from pystoi import stoi
from scipy.signal import correlate, fftconvolve

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import spool

SCENE_SECONDS = 120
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


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--beamformit", type=Path, required=True, help="the BeamformIt program")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("FARFIELD_TEST_DATA"), help="has librispeech/ and room_responses/"
    )
    parser.add_argument("--room", default="MediumRoom1")
    parser.add_argument("--minutes", type=int, default=30, help="the two-minute scene is repeated to this length")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set FARFIELD_TEST_DATA")
    scene, turns = make_scene(options.data, options.room)
    copies = max(options.minutes * 60 // SCENE_SECONDS, 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with spool([scene] * copies, folder) as audio:
            channels = write_channels(audio, folder)
        farfield = [
            Path(sys.executable).with_name("farfield"),
            "enhance",
            "--frontend",
            "ds8",
            "--nj",
            str(options.threads),
        ]
        ours, peer = harness.compare(
            harness.command([*farfield, "-o", "ds8.wav", *channels], folder, options.threads),
            harness.command(beamformit_command(options.beamformit, channels), folder, options.threads),
            options.repeats,
        )
        outputs = {"farfield": "ds8.wav", "BeamformIt": OUTPUT, "one microphone": channels[0].name}
        accuracies = {
            f"STOI, {side}": mean_stoi(soundfile.read(folder / file, scene.shape[1])[0], turns)
            for side, file in outputs.items()
        }
    job = f"ds8, {copies * SCENE_SECONDS // 60} min of 8 channels (simulated)"
    harness.report([harness.Row(job, "BeamformIt", ours, peer, accuracies)], options)


if __name__ == "__main__":
    main()

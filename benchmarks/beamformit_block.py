"""BeamformIt as a block, so that its output goes through the same recogniser as `ds8`'s.

PATH=/path/to/BeamformIt-folder:$PATH ./run.sh --stage 3 --frontend benchmarks/beamformit.yaml
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import field_validator

from farfield.audio.reader import open_audio
from farfield.audio.signal import Signal
from farfield.audio.writer import write_wav
from farfield.frontend.block import Block, Context

# Those of Kaldi's AMI recipe.
AMI_SETTINGS = {
    "scroll_size": 250,
    "window_size": 500,
    "nbest_amount": 4,
    "do_noise_threshold": 1,
    "noise_percent": 10,
    "trans_weight_multi": 25,
    "trans_weight_nbest": 25,
    "print_features": 1,
    "do_avoid_bad_frames": 1,
    "do_compute_reference": 1,
    "do_use_uem_file": 0,
    "do_adapt_weights": 1,
    "do_write_sph_files": 1,
}
OUTPUT = "beamformit.wav"


def write_channels(audio: Signal, folder: Path) -> list[Path]:
    """One file a channel, as AMI has them."""
    paths = [folder / f"ch{row + 1}.wav" for row in range(audio.num_channels)]
    for row, path in enumerate(paths):
        write_wav(path, audio.select([row]).chunks())
    return paths


def beamformit_command(program: str | Path, channels: Sequence[Path]) -> list[str]:
    """The command that, run in the channels' folder, writes OUTPUT there."""
    show = Path(OUTPUT).stem
    (channels[0].parent / "channels").write_text(" ".join([show, *(path.name for path in channels)]) + "\n")
    options = AMI_SETTINGS | {"channels_file": "channels", "show_id": show, "source_dir": ".", "result_dir": "."}
    return [
        str(Path(program).absolute()),
        *(str(word) for key, value in options.items() for word in (f"--{key}", value)),
    ]


class BeamformIt(Block):
    program: str = "BeamformIt"  # a path, or a name on PATH

    @field_validator("program")
    @classmethod
    def _must_exist(cls, program: str) -> str:
        if not shutil.which(program):
            raise ValueError("no such program; give its path, or put its folder on PATH")
        return program

    def process(self, audio: Signal, context: Context) -> Iterator[np.ndarray]:
        with tempfile.TemporaryDirectory() as folder:
            command = beamformit_command(
                shutil.which(self.program) or self.program, write_channels(audio, Path(folder))
            )
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            output = open_audio(Path(folder, OUTPUT))
            # BeamformIt's output may be shorter than its input; reading past its end gives zeros.
            for start in range(0, audio.num_samples, 2**18):
                yield output.read(start, min(start + 2**18, audio.num_samples))

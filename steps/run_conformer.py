#!/usr/bin/env python3
from pathlib import Path

from farfield.cli.options import DeviceOption
from farfield.cli.script import run_script


def main(features_dir: Path, model_dir: Path, out_dir: Path, device: DeviceOption = "auto") -> None:
    """Store a Conformer's output, for steps/decode_ctc.py."""
    from farfield.jobs.outputs import atomic_dir
    from farfield.neural.conformer import emit

    with atomic_dir(out_dir) as temporary:
        emit(features_dir, model_dir, device, temporary)


if __name__ == "__main__":
    run_script(main)

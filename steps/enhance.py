#!/usr/bin/env python3
from pathlib import Path

from farfield.cli.options import ArrayOption, DeviceOption, ThreadsOption
from farfield.cli.script import run_script


def main(
    frontend: str,
    data_dir: Path,
    out: Path,
    array: ArrayOption = None,
    device: DeviceOption = "auto",
    nj: ThreadsOption = None,
) -> None:
    """Run FRONTEND (a name in conf/frontend, or a YAML file) on the prepared corpus DATA_DIR, into OUT/<meeting>/."""
    from farfield.audio.geometry import load_array
    from farfield.frontend.chain import load_frontend
    from farfield.frontend.enhance import enhance_corpus
    from farfield.jobs.outputs import atomic_dir

    with atomic_dir(out) as folder:
        enhance_corpus(load_frontend(frontend), data_dir, load_array(array) if array else None, device, folder)


if __name__ == "__main__":
    run_script(main)

#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Option

from farfield.cli.options import DeviceOption
from farfield.cli.script import run_script


def main(
    manifest: Path,
    enhanced_dir: Path,
    out_dir: Path,
    model: Annotated[str, Option(help="a name in conf/model, or a YAML file")] = "parakeet_tuned",
    device: DeviceOption = "auto",
) -> None:
    """Train a pretrained CTC model further, alone or under torchrun. After a kill, the same command resumes."""
    from farfield.frontend.enhanced import meeting_folders
    from farfield.jobs.outputs import atomic_dir
    from farfield.neural.pretrained.fine_tune import fine_tune
    from farfield.neural.pretrained.settings import load_pretrained_settings
    from farfield.training.ranks import own_folder

    with own_folder(atomic_dir(out_dir)) as temporary:
        fine_tune(manifest, meeting_folders(enhanced_dir), load_pretrained_settings(model), device, temporary)


if __name__ == "__main__":
    run_script(main)

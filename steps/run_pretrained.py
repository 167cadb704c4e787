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
    model: Annotated[str, Option(help="a name in conf/model, or a YAML file")] = "parakeet",
    tuned: Annotated[Path | None, Option(help="what steps/fine_tune.py made, in place of the checkpoint")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Store a pretrained CTC model's output, for steps/decode_ctc.py, or another model's hypotheses."""
    from farfield.decode.written import decode_written
    from farfield.frontend.enhanced import meeting_folders
    from farfield.jobs.outputs import atomic_dir
    from farfield.neural.pretrained.ctc import emit
    from farfield.neural.pretrained.settings import load_pretrained_settings

    settings = load_pretrained_settings(model)
    run = emit if settings.kind == "ctc" else decode_written
    with atomic_dir(out_dir) as temporary:
        run(manifest, meeting_folders(enhanced_dir), settings, tuned, device, temporary)


if __name__ == "__main__":
    run_script(main)

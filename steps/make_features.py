#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Option

from farfield.cli.script import run_script


def main(
    manifest: Path,
    enhanced_dir: Path,
    out_dir: Path,
    features: Annotated[str, Option(help="a name in conf/features, or a YAML file")] = "plp",
    speed: Annotated[float, Option(min=0.5, max=2, help="for speed perturbation: play the audio so much faster")] = 1.0,
) -> None:
    """Compute features and speakers' CMN/CVN statistics for MANIFEST's segments, from what steps/enhance.py wrote."""
    from farfield.features.settings import load_features
    from farfield.frontend.features import make_features
    from farfield.jobs.outputs import atomic_dir

    with atomic_dir(out_dir) as temporary:
        make_features(manifest, enhanced_dir, load_features(features), temporary, speed)


if __name__ == "__main__":
    run_script(main)

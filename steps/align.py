#!/usr/bin/env python3
from pathlib import Path

from farfield.cli.script import run_script


def main(features_dir: Path, lang_dir: Path, model_dir: Path, out_dir: Path) -> None:
    """Align features with their transcripts: OUT_DIR/alignments.npz gets a phone and HMM state for every frame."""
    from farfield.gmm.train import align_features
    from farfield.jobs.kernel_cache import skip_blas_probe
    from farfield.jobs.outputs import atomic_dir

    skip_blas_probe()
    with atomic_dir(out_dir) as temporary:
        align_features(features_dir, lang_dir, model_dir, temporary)


if __name__ == "__main__":
    run_script(main)

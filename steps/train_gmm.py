#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Option

from farfield.choices import Norm
from farfield.cli.options import DeviceOption
from farfield.cli.script import run_script


def main(
    features_dir: Path,
    lang_dir: Path,
    out_dir: Path,
    model: Annotated[str, Option(help="a name in conf/model, or a YAML file")] = "mono",
    after: Annotated[Path | None, Option(help="the folder of the model to start from")] = None,
    after_features: Annotated[Path | None, Option(help="that model's features, for single-pass retraining")] = None,
    norm: Annotated[Norm, Option(help="for each speaker")] = "cmvn",
    device: DeviceOption = "cpu",
) -> None:
    """Train one stage of a GMM-HMM, and align the training data with it."""
    from farfield.gmm.settings import load_model_settings
    from farfield.gmm.train import train_model
    from farfield.jobs.kernel_cache import skip_blas_probe
    from farfield.jobs.outputs import atomic_dir

    skip_blas_probe()
    with atomic_dir(out_dir) as temporary:
        train_model(features_dir, lang_dir, load_model_settings(model), norm, after, after_features, temporary, device)


if __name__ == "__main__":
    run_script(main)

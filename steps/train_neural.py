#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farfield.choices import Norm
from farfield.cli.options import DeviceOption
from farfield.cli.script import run_script
from farfield.errors import InputError


def main(
    features_dirs: Annotated[list[Path], Argument(help="training features; for a Conformer, one folder a speed")],
    out_dir: Path,
    model: Annotated[str, Option(help="a name in conf/model, or a YAML file")] = "tdnn",
    lang: Annotated[Path | None, Option(help="for a hybrid: the lexicon's folder")] = None,
    after: Annotated[Path | None, Option(help="for a hybrid: the GMM whose alignments and tree it takes")] = None,
    norm: Annotated[Norm, Option(help="for each speaker")] = "cmvn",
    device: DeviceOption = "auto",
) -> None:
    """Train a hybrid TDNN or a Conformer, alone or under torchrun. After a kill, the same command resumes."""
    from farfield.jobs.outputs import atomic_dir
    from farfield.neural.conformer import train_conformer
    from farfield.neural.hybrid import train_hybrid
    from farfield.neural.settings import load_network_settings
    from farfield.training.ranks import own_folder

    settings = load_network_settings(model)
    with own_folder(atomic_dir(out_dir)) as temporary:
        if settings.method == "conformer":
            train_conformer(features_dirs, settings, norm, device, temporary)
        elif lang and after and len(features_dirs) == 1:
            train_hybrid(features_dirs[0], lang, after, settings, norm, device, temporary)
        else:
            raise InputError("a hybrid needs one folder of features, --lang and --after")


if __name__ == "__main__":
    run_script(main)

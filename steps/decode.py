#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Option

from farfield.choices import Device
from farfield.cli.script import run_script
from farfield.errors import InputError


def main(
    features_dir: Path,
    lang_dir: Path,
    model_dir: Path,
    graph_dir: Path,
    out_dir: Path,
    dev: Annotated[Path | None, Option(help="features on which to tune the LM weight and insertion penalty")] = None,
    conf: Annotated[Path | None, Option(help="a YAML file like an experiment's 'decode' section")] = None,
    adaptation: Annotated[str, Option(help="a name in conf/adaptation, or a YAML file")] = "none",
    first_pass: Annotated[Path | None, Option(help="an unadapted decode of the same features")] = None,
    device: Annotated[Device | None, Option(help="[default: cpu for a GMM, auto for a hybrid]")] = None,
) -> None:
    """Recognise features, with word times. A hybrid's graph is that of the folder `gmm` in its model."""
    from farfield.decode.gmm import decode
    from farfield.decode.settings import DecodeSettings
    from farfield.gmm.settings import load_adaptation
    from farfield.jobs.kernel_cache import skip_blas_probe
    from farfield.jobs.outputs import atomic_dir
    from farfield.settings import load_settings

    settings, adapting = load_settings(DecodeSettings, conf) if conf else DecodeSettings(), load_adaptation(adaptation)
    inputs = (features_dir, dev, lang_dir, model_dir, graph_dir, settings)
    skip_blas_probe()
    with atomic_dir(out_dir) as temporary:
        if not (model_dir / "gmm").is_dir():
            decode(*inputs, adapting, first_pass, temporary, device or "cpu")
        elif adapting.method != "none" or first_pass:
            raise InputError(f"{model_dir}: is a hybrid, and adaptation is for GMMs")
        else:
            from farfield.decode.hybrid import decode_hybrid

            decode_hybrid(*inputs, device or "auto", temporary)


if __name__ == "__main__":
    run_script(main)

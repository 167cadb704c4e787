#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Option

from farfield.choices import Decoder
from farfield.cli.script import run_script


def main(
    emissions_dir: Path,
    out_dir: Path,
    decoder: Annotated[Decoder, Option(help="hlg and k2 need --lang and --graph")] = "greedy",
    lang: Annotated[Path | None, Option(help="the lang folder")] = None,
    graph: Annotated[Path | None, Option(help="what steps/make_ctc_graph.py made")] = None,
    dev: Annotated[Path | None, Option(help="emissions on which to tune the LM weight and insertion penalty")] = None,
    conf: Annotated[Path | None, Option(help="a YAML file like an experiment's 'decode' section")] = None,
    k2_conf: Annotated[Path | None, Option(help="a YAML file like an experiment's 'k2' section")] = None,
    rescoring_lang: Annotated[Path | None, Option(help="a lang folder whose model rescores k2's n-best lists")] = None,
) -> None:
    """Turn a CTC model's output into words with times."""
    from farfield.decode.ctc import decode_ctc
    from farfield.decode.k2_settings import K2Settings
    from farfield.decode.settings import DecodeSettings
    from farfield.jobs.outputs import atomic_dir
    from farfield.settings import load_settings

    settings = load_settings(DecodeSettings, conf) if conf else DecodeSettings()
    k2 = load_settings(K2Settings, k2_conf) if k2_conf else K2Settings()
    with atomic_dir(out_dir) as temporary:
        decode_ctc(emissions_dir, dev, lang, graph, decoder, settings, k2, rescoring_lang, temporary)


if __name__ == "__main__":
    run_script(main)

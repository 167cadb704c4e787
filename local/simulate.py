#!/usr/bin/env python3
from pathlib import Path
from typing import Annotated

from typer import Option

from farfield.cli.script import run_script


def main(
    out_dir: Path,
    conf: Annotated[Path | None, Option(help="a YAML file of settings; the demo's by default")] = None,
    speech: Annotated[Path | None, Option(help="recorded speech, in LibriSpeech's layout or a Kaldi folder")] = None,
    annotations: Annotated[Path | None, Option(help="AMI's annotations, to be replayed by synthetic voices")] = None,
    responses: Annotated[Path | None, Option(help="measured room responses, in place of computed rooms")] = None,
) -> None:
    """Simulate meetings and write their audio and annotations to OUT_DIR in AMI's layout."""
    from farfield.jobs.outputs import atomic_dir
    from farfield.settings import load_settings
    from farfield.simulate.corpus import simulate_corpus
    from farfield.simulate.settings import SimulationSettings

    settings = load_settings(SimulationSettings, conf) if conf else SimulationSettings()
    with atomic_dir(out_dir) as temporary:
        simulate_corpus(settings, speech, annotations, temporary, responses)


if __name__ == "__main__":
    run_script(main)

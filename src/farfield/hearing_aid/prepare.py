"""The job that stores a set of responses."""

from pathlib import Path

from farfield.scenes.measured import Environment, read_responses
from farfield.scenes.responses import sphere_responses


def prepare_responses(source: Path | None, environment: Environment, out_dir: Path) -> None:
    (read_responses(source, environment) if source else sphere_responses()).save(out_dir)

"""A whole simulated corpus in one process."""

from pathlib import Path
from tempfile import TemporaryDirectory

from farfield.simulate.annotations import write_annotations
from farfield.simulate.planning import plan_corpus
from farfield.simulate.render import render_meeting
from farfield.simulate.settings import SimulationSettings


def simulate_corpus(
    settings: SimulationSettings,
    speech: Path | None,
    annotations: Path | None,
    out_dir: Path,
    responses: Path | None = None,
) -> None:
    """Fill `out_dir` with a folder for each meeting, and annotations/."""
    with TemporaryDirectory(dir=out_dir) as plans:
        plan_corpus(settings, speech, annotations, Path(plans), responses)
        meetings = {plan: out_dir / plan.stem for plan in sorted(Path(plans).glob("*.json"))}
        for plan, folder in meetings.items():
            folder.mkdir()
            render_meeting(plan, folder)
    (out_dir / "annotations").mkdir()
    write_annotations(list(meetings.values()), out_dir / "annotations")

"""The job that trains networks for one geometry."""

from pathlib import Path

from farfield.localize.designs import CovarianceDesign, GccDesign
from farfield.localize.network import Description, Localiser
from farfield.scenes.mixing import Scenes
from farfield.scenes.responses import Responses
from farfield.scenes.settings import Lessons
from farfield.scenes.speech import load_speech
from farfield.scenes.train import train_nets


def train_systems(
    speech_dir: Path,
    responses_dir: Path,
    channels: tuple[int, ...],
    designs: dict[str, GccDesign | CovarianceDesign],
    lessons: Lessons,
    out_dir: Path,
) -> None:
    """Write a localiser for each design into a folder of its name."""
    speech, responses = load_speech(speech_dir, "train"), Responses.load(responses_dir)
    scenes = Scenes(speech, responses, channels, lessons.field_seconds, lessons.training.seed)
    for name, net in zip(designs, train_nets(scenes, designs.values(), lessons, out_dir), strict=True):
        (out_dir / name).mkdir()
        Localiser(Description(design=net.design, channels=len(channels)), net).save(out_dir / name)

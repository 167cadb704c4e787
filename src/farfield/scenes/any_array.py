"""A localiser for any array in the open, from its geometry alone."""

import logging
import tempfile
from pathlib import Path

import numpy as np

from farfield.audio.geometry import distances, load_array
from farfield.errors import InputError
from farfield.localize.network import Description, Localiser
from farfield.localize.peaks import wrap
from farfield.scenes.mixing import Scenes, is_active, noise_gains, noise_spans
from farfield.scenes.responses import Responses, free_field_responses
from farfield.scenes.settings import LocaliserSettings
from farfield.scenes.speech import load_speech, prepare_speech
from farfield.scenes.train import train_nets

log = logging.getLogger(__name__)

_WIDTHS = 0.005, 1.0  # metres between the microphones that are furthest apart, seen from above
_MOST_HISS_DB = 30  # in a quiet recording, the microphones' own noise may be all there is
_CHECK_SPANS, _CHECK_SNR, _CHECK_DEGREES = 1000, 20, 10


def _share_found(localiser: Localiser, speech: np.ndarray, responses: Responses, seed: int) -> float:
    """The share of active spans in new rooms that are placed within `_CHECK_DEGREES`."""
    scenes, rng = Scenes(speech, responses, tuple(range(responses.num_channels)), 1, seed), np.random.default_rng(seed)
    talks = scenes.talks_in_rooms(_CHECK_SPANS, localiser.span, rng)
    audio = talks.audio + noise_gains([_CHECK_SNR]) * noise_spans(scenes.hum, _CHECK_SPANS, localiser.span, rng)
    estimates = localiser.classify(localiser.net.features(audio))[0].argmax(axis=1)
    errors = wrap(localiser.azimuths[estimates] - localiser.azimuths[talks.classes])
    return float(np.mean(np.abs(errors[is_active(talks.dry)]) <= _CHECK_DEGREES))


def train_for_array(array: str, speech_dir: Path | None, settings: LocaliserSettings, out_dir: Path) -> None:
    """Train a localiser for a geometry file or a name in conf/array. Without `speech_dir`, voices are synthetic."""
    geometry, lessons = load_array(array), settings.lessons
    positions = np.array(geometry.positions)
    if not _WIDTHS[0] <= (width := distances(positions[:, :2]).max()) <= _WIDTHS[1]:
        raise InputError(
            f"{array}: the array is {width:g} m wide; a network needs {_WIDTHS[0]:g} to {_WIDTHS[1]:g} m. "
            "Are there two or more positions, in metres?"
        )
    with tempfile.TemporaryDirectory(dir=out_dir) as name:
        prepare_speech(speech_dir, settings.speech, Path(name))
        train, test = (load_speech(Path(name), part).copy() for part in ("train", "test"))
    responses, seed = free_field_responses(positions), lessons.training.seed
    scenes = Scenes(train, responses, tuple(range(len(positions))), lessons.field_seconds, seed, _MOST_HISS_DB)
    (net,) = train_nets(scenes, [settings.network], lessons, out_dir)
    localiser = Localiser(Description(design=net.design, channels=len(positions), positions=geometry.positions), net)
    localiser.save(out_dir)
    log.info(
        "With other talkers in other simulated rooms, at %d dB SNR, %.0f %% of active frames are within %d degrees",
        *(_CHECK_SNR, 100 * _share_found(localiser, test, responses, seed + 1), _CHECK_DEGREES),
    )

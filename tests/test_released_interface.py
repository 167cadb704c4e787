"""A program or a command line that follows the docs of 0.3.0 still works."""

import inspect
import json
import pkgutil

import numpy as np
import pytest
import soundfile
from array_scenes import RATE, delayed, snr, talker, with_noise
from released_interface import interface

from farfield.settings import RECIPE_DIR

RELEASED = json.loads((RECIPE_DIR / "tests/released/interface.json").read_text())
# Each name that those docs show, with the parameters that it had.
SHOWN = {
    "farfield.audio.reader:open_audio": "paths",
    "farfield.features.extract:extract": "samples settings",
    "farfield.features.settings:load_features": "name_or_file",
    "farfield.frontend.block:Block.process": "self audio context",
    "farfield.frontend.block:Context.save": "self name arrays",
    "farfield.frontend.block:SegmentBlock.process_segment": "self audio segment context",
    "farfield.frontend.enhance:enhance_samples": "frontend samples array device",
    "farfield.frontend.enhance:enhance_segments": "frontend samples turns array device",
    "farfield.frontend.enhanced:EnhancedAudio": "folder",
    "farfield.frontend.enhanced:EnhancedAudio.read": "self segment",
    "farfield.frontend.enhanced:read_delays": "folder",
    "farfield.lang.folder:Lang.load": "folder",
    "farfield.localize.network:Localiser.load": "folder",
    "farfield.localize.network:Localiser.map": "self audio hop",
    "farfield.localize.peaks:strongest_sources": "maps count separation",
    "farfield.localize.scan:scan": "audio positions name",
    "farfield.localize.srp:plane_wave_delays": "positions azimuths elevations",
    "farfield.localize.srp:srp_map": "samples delays size hop rate band",
    "farfield.localize.tracks:follow": "pieces",
    "farfield.score.signal:measure_signals": "enhanced_dir meeting_dir segments out_dir",
}


def test_every_name_is_where_it_was_and_takes_what_it_took():
    assert pkgutil.resolve_name("farfield.training")
    for name, took in SHOWN.items():
        parameters, count = inspect.signature(pkgutil.resolve_name(name)).parameters, len(took.split())
        assert list(parameters)[:count] == took.split(), name
        assert all(one.default is not one.empty for one in list(parameters.values())[count:]), name


def test_every_command_option_and_conf_file_is_still_there():
    today = interface()
    assert set(RELEASED["files"]) <= set(today["files"])
    for command in RELEASED.keys() - {"files"}:
        before, now = RELEASED[command], today[command]
        assert before.keys() <= now.keys(), command
        for name, traits in now.items():
            old, new = set(before.get(name, "").split()), set(traits.split())
            assert "required" not in new - old, (command, name)
            assert name not in before or ("is_flag" in old) == ("is_flag" in new), (command, name)
            assert old - {"required"} <= new, (command, name)


def test_the_examples_give_what_they_promise(tmp_path):
    from farfield.audio.geometry import load_array
    from farfield.audio.reader import open_audio
    from farfield.corpus.manifests import Segment
    from farfield.features.extract import extract
    from farfield.features.settings import load_features
    from farfield.frontend.enhance import enhance_samples, enhance_segments
    from farfield.localize.peaks import strongest_sources
    from farfield.localize.scan import scan
    from farfield.localize.srp import plane_wave_delays, srp_map
    from farfield.localize.tracks import follow

    assert extract(np.zeros(16000, np.float32), load_features("plp")).shape == (98, 13)
    positions = np.array(load_array("ami").positions)
    images = delayed(talker(2), -positions[:, 1] / 343 * RATE)  # from +y
    samples = with_noise(images, 10)
    assert snr(enhance_samples("ds8", samples), images) > 15
    assert enhance_segments("ds8", samples, [Segment("a", "m", "ann", 800, 8800, "")])["a"].shape == (1, 8000)
    azimuths = np.arange(0, 360, 5)
    maps = srp_map(samples, plane_wave_delays(positions, azimuths))
    assert azimuths[strongest_sources(maps.mean(axis=0), 2)][0] == 90
    soundfile.write(tmp_path / "meeting.wav", samples.T, RATE)
    [track] = follow(scan(open_audio(tmp_path / "meeting.wav"), positions, "meeting"))
    assert np.median(track.azimuths) == pytest.approx(90, abs=2)

"""The examples of docs/python.md run, a section at a time, and print what follows their `# -> `."""

import re

import numpy as np
import pytest
import soundfile
from array_scenes import RATE, write_channels
from scipy.signal import fftconvolve, resample_poly

from farfield.settings import RECIPE_DIR

SECTIONS = re.split(r"^#{1,2} (?=[A-Z]\w*$)", (RECIPE_DIR / "docs/python.md").read_text(), flags=re.MULTILINE)
EXAMPLES = {
    section.split()[0]: "".join(blocks)
    for section in SECTIONS
    if (blocks := re.findall(r"^```python\n(.*?)^```", section, re.MULTILINE | re.DOTALL))
}
TURNS = [("ann", 0, 6, "84", "A"), ("bo", 4, 10, "1272", "B")]


@pytest.fixture(scope="module")
def meeting(real_data):
    """Ten seconds of two recorded talkers in a measured room, at 45 and 135 degrees from AMI's circle."""
    mixture = np.zeros((8, 10 * RATE))
    for _, start, end, talker, angle in TURNS:
        utterances = sorted(real_data.glob(f"librispeech/dev-clean/{talker}/*/*-*-*.*"))[:3]
        speech = np.concatenate([soundfile.read(path)[0] for path in utterances])[: (end - start) * RATE]
        response = soundfile.read(min(real_data.glob(f"room_responses/*near*{angle}.wav")))[0].T
        image = fftconvolve(speech[None], response, axes=1)[:, : (10 - start) * RATE]
        mixture[:, start * RATE : start * RATE + image.shape[1]] += image / image.std()
    return 0.03 * mixture


@pytest.mark.parametrize("section", EXAMPLES)
def test_example(section, meeting, tmp_path, monkeypatch, capsys):
    soundfile.write(tmp_path / "meeting.wav", resample_poly(meeting, 3, 1, axis=1).T, 3 * RATE)
    write_channels(tmp_path, meeting)
    lines = [f"SPEAKER meeting 1 {start} {end - start} <NA> <NA> {who} <NA> <NA>\n" for who, start, end, *_ in TURNS]
    (tmp_path / "meeting.rttm").write_text("".join(lines))
    monkeypatch.chdir(tmp_path)
    exec(compile(EXAMPLES[section], f"docs/python.md, {section}", "exec"), {})
    printed = capsys.readouterr().out
    for promised in re.findall(r"# -> (.*)", EXAMPLES[section]):
        assert promised in printed

import base64
import csv
import html
import io
import json
import os
import re
import subprocess

import numpy as np
import pytest
import soundfile
from synthetic_study import add_audio, make_study

from farfield.score.report.results import write_results

RECIPES = {(name, "cmvn", "tri", "none"): chance for name, chance in (("sdm", 0.6), ("ds2", 0.31), ("ds8", 0.3))}
MARKUP = "</script><img src=x>'\""
# Picks systems as a reader would, and leaves what the page then shows in its title.
DRIVER = """<script>
function pick(a, b) {
  for (const [id, index] of [["compare-a", a], ["compare-b", b], ["inspect-row", a]]) {
    byId(id).selectedIndex = index;
    byId(id).dispatchEvent(new Event("change"));
  }
  return ["#compare-verdict", "#compare-table tbody tr:last-child", "#facts"]
    .map((selector) => document.querySelector(selector)?.textContent);
}
document.title = JSON.stringify({shown: [pick(0, 2), pick(2, 0), pick(1, 2), pick(1, 1)],
  images: document.images.length,
  coloured: document.querySelectorAll("#listen .sub").length, sideways: document.body.scrollWidth > innerWidth});
</script>"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    study = add_audio(make_study(folder, ("NE",), RECIPES, count=60, notes=[MARKUP]), folder)
    study.systems[0].settings["conf"] = MARKUP
    write_results(study, folder / "results")
    return folder / "results"


def test_page_is_whole_and_its_clips_hold_the_sound(results):
    page = (results / "report.html").read_text()
    assert all(target.startswith(("data:", "#")) for target in re.findall(r'(?:src|href)="([^"]*)', page))
    assert re.findall(r'alt="(\w+), M0', page) == ["ds2", "ds8"]
    clips = re.findall(r'audio/mpeg;base64,([^"]*)', page)
    assert len(clips) == 9
    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(clips[0])))
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(16_000 / 18 / np.pi, abs=3)


def test_picker_in_a_browser(results, tmp_path, peer_program):
    page = (results / "report.html").read_text()
    (tmp_path / "page.html").write_text(page.replace("</body>", DRIVER + "</body>"))
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    command = [peer_program("chromium"), "--headless", *quiet.split(), "--disable-sync", "--window-size=500,800"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))

    with (results / "comparisons.csv").open(newline="") as file:
        row = [row for row in csv.DictReader(file) if row["class"] == "all"][1]
    gap = [float(row[key]) for key in ("difference", "ci_low", "ci_high")]
    forward, backward, close, same = seen["shown"]
    for shown, expected in ((forward, gap), (backward, [-gap[0], -gap[2], -gap[1]])):
        assert shown[0].startswith("ds8 cmvn tri beats sdm cmvn tri")
        assert list(map(float, re.findall(r"[+-]\d+\.\d", shown[1]))) == pytest.approx(expected, abs=0.06)
    assert "within noise" in close[0]
    assert same[0] == "Pick two different systems."
    assert MARKUP in forward[2]
    assert seen["images"] == page.count("<img alt")
    assert seen["coloured"] > 0
    assert not seen["sideways"]


def test_deleted_audio_costs_only_its_clips(tmp_path, caplog):
    study = add_audio(make_study(tmp_path, ("NE",), {("sdm", "cmvn", "tri", "none"): 0.5}, count=10), tmp_path)
    (tmp_path / "enhanced-sdm/audio.wav").unlink()
    write_results(study, tmp_path / "results")
    assert "No audio." in (tmp_path / "results/report.html").read_text()
    assert "audio.wav" in caplog.text

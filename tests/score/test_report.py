"""report.html in Chromium, on a desk and on a phone."""

import base64
import csv
import io
import re

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright
from synthetic_study import add_audio, make_study

from farfield.decode.hypotheses import read_hypotheses, write_hypotheses
from farfield.score.report.results import write_results

CHANCES = {"ihm": 0.15, "sdm": 0.6, "ds2": 0.45, "ds8": 0.3, "gss": 0.18}
RECIPES = {(name, "cmvn", "tri", "none"): chance for name, chance in CHANCES.items()}
RECIPES["ds8", "cmvn", "tri", "cmllr"] = 0.3
MARKUP = "</script><img src=x>'\""
BLOCKS = [{"wpe": {"taps": 10}}, {"delay_and_sum": {"wiener": False}}]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """As in the demo, `gss` is an oracle that only the overlapped set has."""
    folder = tmp_path_factory.mktemp("report")
    study = add_audio(make_study(folder, recipes=RECIPES, count=120, notes=[MARKUP]), folder)
    systems = [
        system.model_copy(update={"oracle": "reference speaker activity" * (system.frontend == "gss")})
        for system in study.systems
        if (system.set, system.frontend) != ("NE", "gss")
    ]
    for system in systems:
        system.settings.update(conf=MARKUP, frontend={"blocks": BLOCKS})
    write_results(study.model_copy(update={"systems": systems}), folder / "results")
    return folder / "results"


@pytest.fixture(scope="module")
def browser(peer_program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=peer_program("chromium"), args=["--disable-gpu"])


@pytest.fixture(scope="module", params=[1360, 375], ids=["wide", "narrow"])
def tab(browser, request):
    page = browser.new_page(viewport={"width": request.param, "height": 800})
    yield page
    page.close()


@pytest.fixture
def open_report(tab):
    """Whatever a test does, the page must throw nothing and not scroll sideways."""

    def visit(results):
        tab.goto("about:blank")
        tab.goto((results / "report.html").as_uri())
        return tab

    yield visit
    assert tab.page_errors() == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def gap_in_csv(results, name, first, second):
    """The first system's WER less the second's, with its interval."""
    with (results / "comparisons.csv").open(newline="") as file:
        rows = {(row["system_a"], row["system_b"]): row for row in csv.DictReader(file) if row["class"] == "all"}
    pair = tuple(f"{name} {label}".replace(" ", "-") for label in (first, second))
    row = rows.get(pair) or rows[pair[::-1]]
    value, low, high = (float(row[key]) for key in ("difference", "ci_low", "ci_high"))
    return pytest.approx([value, low, high] if pair in rows else [-value, -high, -low], abs=0.06)


def figures(text):
    return [float(figure) for figure in re.findall(r"[+-]?\d+\.\d+", text)]


def compared(page):
    """What the pickers say, and the overall gap in the table under them."""
    picked = [page.input_value(f"#compare-{name}") for name in ("set", "a", "b")]
    return picked, figures(page.locator("#compare-table tbody tr").first.inner_text())[:3]


def test_page_is_whole_and_its_clips_hold_the_sound(results):
    page = (results / "report.html").read_text()
    assert all(target.startswith(("data:", "#")) for target in re.findall(r'(?:src|href)="([^"]*)', page))
    assert re.findall(r'alt="(\w+), M0', page) == ["ds2", "ds8"]
    clips = re.findall(r'audio/mpeg;base64,([^"]*)', page)
    assert len(clips) == 3 * (4 + 5)
    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(clips[0])))
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(16_000 / 18 / np.pi, abs=3)


def test_it_opens_on_the_verdicts_between_front_ends(results, open_report):
    page = open_report(results)
    assert page.locator(".answer li").first.bounding_box()["y"] < 700
    answer = page.locator(".answer").last
    best = re.fullmatch(r"Best distant: (ds8 .*), [\d.]+ %\.", answer.locator("h2").inner_text())[1]
    rival, _, oracle, headset, standing, moving = answer.locator("li").all_text_contents()
    assert re.fullmatch(r"ds8 leads ds2 by .* real", rival)
    assert figures(rival) == gap_in_csv(results, "OE", "ds2 cmvn tri", best)
    assert re.fullmatch(r"Oracle: gss with reference speaker activity, .* better than ds8 real", oracle)
    assert figures(oracle)[1:] == gap_in_csv(results, "OE", best, "gss cmvn tri")
    assert (headset[:12], standing[:18], moving[:16]) == ("Headset: ihm", "With ds8, standing", "With ds8, moving")
    assert answer.locator("img").evaluate("image => image.naturalWidth") > 0
    key = page.locator("#key td:first-child").all_text_contents()
    assert {"NE", "OE", "stand_H+", "sdm", "gss", "cmvn", "tri", "cmllr"} <= set(key)
    width = page.viewport_size["width"]
    edges = page.locator("th:text-is('all'):visible").evaluate_all(
        "all => all.map(th => th.getBoundingClientRect().right)"
    )
    assert len(edges) > 3
    assert max(edges) <= width


def test_choices_survive_back_reloads_and_other_sets(results, open_report):
    page = open_report(results)

    def check(*picked):
        assert compared(page) == (list(picked), gap_in_csv(results, *picked))

    page.select_option("#compare-a", "sdm cmvn tri")
    page.select_option("#compare-set", "OE")
    check("OE", "sdm cmvn tri", "ds2 cmvn tri")
    page.select_option("#compare-b", "gss cmvn tri")
    assert re.match(r"gss cmvn tri\S beats sdm cmvn tri by", page.inner_text("#compare-verdict"))
    page.select_option("#compare-set", "NE")
    assert page.inner_text("#compare-absent") == "NE has no gss cmvn tri."
    check(*compared(page)[0])
    page.select_option("#compare-set", "OE")
    check("OE", "sdm cmvn tri", "gss cmvn tri")
    page.reload()
    check("OE", "sdm cmvn tri", "gss cmvn tri")
    page.goto("about:blank")
    page.go_back()
    check("OE", "sdm cmvn tri", "gss cmvn tri")
    for _ in range(3):
        page.go_back()
    check("OE", "sdm cmvn tri", "ds2 cmvn tri")
    page.select_option("#compare-b", "sdm cmvn tri")
    assert page.inner_text("#compare-verdict") == "Pick two different systems."


def test_a_row_leads_to_its_settings_and_a_table_to_its_files(results, open_report):
    page = open_report(results)
    page.locator("#every-system a:text-is('ds2 cmvn tri')").last.click()
    assert [page.input_value(f"#inspect-{name}") for name in ("set", "row")] == ["OE", "ds2 cmvn tri"]
    assert 0 <= page.locator("#inspect h2").bounding_box()["y"] < 200
    settings = page.inner_text("#settings")
    assert settings.split()[:8] == ["Frontend", "blocks", "wpe", "taps", "10", "delay_and_sum", "wiener", "false"]
    assert MARKUP in settings
    assert page.locator("img:not([alt])").count() == 0
    with page.expect_download() as download:
        page.locator("#every-system a:text-is('LaTeX')").first.click()
    assert download.value.path().read_bytes() == (results / "tables" / download.value.suggested_filename).read_bytes()


def test_an_overlapped_segment_plays_through_each_front_end_in_turn(results, open_report):
    segment = open_report(results).locator("#listen details[open]")
    assert "overlapped" in segment.locator("summary").inner_text()
    for name in ("sdm", "ds8", "gss"):
        clip = segment.get_by_label(name, exact=True)
        clip.evaluate("audio => { audio.loop = true }")
        clip.press("Space")
        expect(clip).not_to_have_js_property("currentTime", 0, timeout=60_000)
        playing = segment.locator("audio").evaluate_all("all => all.filter(a => !a.paused).map(a => a.ariaLabel)")
        assert playing == [name]
    assert segment.locator(".sub").count() > 0


@pytest.fixture(scope="module")
def lone_ami(tmp_path_factory):
    """One system on what is taken for AMI's own audio, with a decode that lacks five segments."""
    folder = tmp_path_factory.mktemp("lone")
    recipes = {("ihm", "cmvn", "tri", "none"): 0.2}
    study = make_study(folder, ("NE",), recipes, 40, corpus="ami", simulated=False, real_ami=True)
    decode = study.systems[0].decode
    write_hypotheses(decode, dict(list(read_hypotheses(decode).items())[5:]))
    write_results(study, folder / "results")
    return folder / "results"


def test_one_system_on_real_ami_with_failed_segments(lone_ami, open_report):
    page = open_report(lone_ami)
    assert page.inner_text(".answer h2").startswith("Best: ihm cmvn tri")
    assert "5 of 40 segments failed and count as deleted" in page.inner_text(".answer")
    assert "failed segments 5" in " ".join(page.inner_text("#facts").split())
    assert "failed" in page.inner_text("#worst")
    assert page.locator("#compare, #listen, .warning").count() == 0
    assert page.locator("td:has(.paper:text-is('paper 26.8'))").bounding_box()["x"] < 400
    targets = page.locator("nav a").evaluate_all("links => links.map(a => a.hash)")
    assert [page.locator(target).count() for target in targets] == [1] * len(targets)


def test_deleted_audio_costs_only_its_clips(tmp_path, caplog):
    study = add_audio(make_study(tmp_path, ("NE",), {("sdm", "cmvn", "tri", "none"): 0.5}, count=10), tmp_path)
    (tmp_path / "enhanced-sdm/audio.wav").unlink()
    write_results(study, tmp_path / "results")
    assert "No audio." in (tmp_path / "results/report.html").read_text()
    assert "audio.wav" in caplog.text

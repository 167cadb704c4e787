"""Each edit to a run.sh does what it looks like, or is refused with its reason before anything runs."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from toy_recipe import until

from farfield.settings import RECIPE_DIR

RECIPES = [RECIPE_DIR / "run.sh", *sorted(RECIPE_DIR.glob("egs/*/run.sh"))]
HEAD = RECIPES[0].read_text().partition("root=")[0] + f"source '{RECIPE_DIR}/utils/stages.sh'\n"
ONE, TWO, THREE = 'stage 1 one "the first"', 'stage 2 two "the second"', 'stage 3 three "the third"'
RUN = 'run_stages toy_stages "$@"'
NOTE = 'note() { echo "$*" >>order; }'
MINE = 'stage 1.5 mine "my step" note mine'
WORK = "ma réunion's $work"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{RECIPE_DIR}/src:{RECIPE_DIR}/tests")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    (tmp_path / "input").write_text("zero")
    (tmp_path / "order").touch()
    return tmp_path


def start(lines, *options):
    Path("run.sh").write_text(HEAD + "\n".join([NOTE, *lines, ""]))
    Path("run.sh").chmod(0o755)
    command = ["./run.sh", "--work-dir", WORK, "--nj", "1", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0)


def run(lines, *options, succeeds=True):
    """What it printed, and what ran."""
    printed = (process := start(lines, *options)).communicate()[0]
    assert (process.returncode == 0) == succeeds, printed
    assert "Traceback" not in printed
    ran = Path("order").read_text().splitlines()
    Path("order").write_text("")
    return printed, ran


def test_own_stages_run_in_their_places_and_obey_the_options(folder):
    first = 'stage -1 first "before the plan" note first'
    lines = [first, ONE, MINE, TWO, THREE, 'stage 10 last "at the end" note last', RUN, 'note end "$1"', "exit 0"]
    printed, ran = run(lines, "--dry-run")
    assert re.findall(r"^stage (\S+)", printed, re.MULTILINE) == ["-1", "1", "1.5", "2", "3", "10", "11"]
    assert "stage 1.5  runs: note mine" in printed
    assert not ran
    assert not (folder / WORK).exists()
    assert run(lines, "--help")[1] == []
    assert run(lines, "--stage", "1.5", "--stop-stage", "1.5")[1] == ["one", "mine"]  # its input is made first
    assert run(lines)[1] == ["first", "mine", "two", "three", "last", "end --work-dir"]
    assert run(lines, "--stage", "2", "--stop-stage", "10")[1] == ["last"]
    assert run(lines, "--stage", "1.5", "--stop-stage", "2", "--force")[1] == ["mine", "two"]


def test_a_command_has_the_work_folder_the_shells_variables_and_a_log(folder):
    lines = [
        'out=$FARFIELD_WORK_DIR/mine words=("a  b" \'$(c)\'); show() { echo "$out ${words[@]} $n $ONLY $1"; }',
        ONE,
        "for n in 1 2; do",
        """  ONLY=$n stage "1.$n" "show$n" "a function" show "it's > $FARFIELD_WORK_DIR$FARFIELD_NJ" """,
        "done",
        "wanted=false; if $wanted; then stage 1.3 never 'left out' note never; fi",
        'stage 1.4 read "a program" \\\n  cat "$FARFIELD_WORK_DIR/exp/one/text"',
        """stage 1.5 env "variables" sh -c 'echo "; $FARFIELD_WORK_DIR $FARFIELD_NJ ${MKL_NUM_THREADS:-}." >&2'""",
        RUN,
    ]
    printed, ran = run(lines)
    work = folder / WORK
    expected = {f"show{n}": f"{work}/mine a  b $(c) {n} {n} it's > {work}1" for n in (1, 2)}
    for name, text in (expected | {"read": "zero one", "env": f"; {work} 1 ."}).items():
        assert text in printed
        assert text in (work / f"exp/log/stage.{name}.log").read_text()
    assert ran == ["one"]


def test_the_script_may_change_folder_and_pipe_the_run(folder):
    (folder / "inner").mkdir()
    assert run(["cd inner", MINE, RUN, "note end"])[1] == []
    assert (folder / "inner/order").read_text() == "mine\nend\n"
    assert run([MINE, f"{RUN} | tee printed", "note end"])[1] == ["mine", "end"]


def test_a_failure_stops_the_run_and_names_the_log(folder):
    lines = [
        "fail() { echo why; false | cat; note not reached; }",
        ONE,
        "stage 1.5 mine title fail",
        TWO,
        RUN,
        "note end",
    ]
    printed, ran = run(lines, succeeds=False)
    log = folder / WORK / "exp/log/stage.mine.log"
    assert f"stage 1.5 mine failed with exit status 1\n  see {log}" in printed
    assert "why" in log.read_text()
    assert ran == ["one"]
    lines = [ONE, 'stage 1.5 mine title cp input "$FARFIELD_WORK_DIR/exp/one/text"', TWO, RUN]
    printed, ran = run(lines, succeeds=False)
    assert f"changed or removed {folder / WORK}/exp/one/text" in printed
    assert ran == []


def test_a_deleted_stage_is_left_out_unless_it_is_needed(folder):
    for options in ([], ["--dry-run"]):
        printed, ran = run([ONE, THREE, RUN], *options, succeeds=False)
        assert "lists no stage 'two', but later stages need its exp/two" in printed
        assert ran == []
    assert run([ONE, TWO, RUN])[1] == ["one", "two"]
    assert run([THREE.replace("3", "30"), RUN], "--stage", "30")[1] == ["three"]
    (folder / "input").write_text("changed")
    assert "lists no stage 'one'" in run([TWO, THREE, RUN], succeeds=False)[0]
    assert (folder / WORK / "exp/one/text").read_text() == "zero one"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([ONE, "touch ran", TWO, RUN], r"run.sh:\d+: 'touch ran' stands among the stages"),
        ([ONE, TWO, "A=1 touch ran", RUN], "stands among"),
        ([ONE, "note ran", TWO, RUN], "stands among"),
        ([ONE, "(touch ran)", TWO, RUN], "stands among"),
        ([ONE, "a=$(touch ran)", TWO, RUN], "stands among"),
        ([ONE, "exit 0", TWO, RUN], "give --stop-stage"),
        ([ONE, 'if [ -f "$FARFIELD_WORK_DIR/x" ]; then', TWO, "fi", RUN], "known only inside a stage"),
        ([ONE, MINE + ' "${FARFIELD_WORK_DIR##*/}"', RUN], "known only inside a stage"),
        ([ONE, f'{MINE} "$(touch ran)"', TWO, RUN], "stands among"),
        ([ONE, f"{MINE} && touch ran", TWO, RUN], "stands among"),
        ([f"{MINE} >ran", TWO, RUN], "cannot redirect"),
        ([ONE, f"{MINE} | tee ran", TWO, RUN], "pipe or '&'"),
        ([ONE, f"{MINE} &", TWO, RUN], "pipe or '&'"),
        ([ONE, f"{MINE} || true", TWO, RUN], "fails stops the run"),
        ([ONE, f"{MINE} exp/*.wav", TWO, RUN], "matched before any stage"),
        (['mkdir -p "$FARFIELD_WORK_DIR/x"', ONE, RUN], "known only inside a stage"),
        (["trap true EXIT", ONE, RUN], "would never run"),
        ([ONE, f"A=1 {TWO}", RUN], "share one environment"),
        ([ONE, 'stage 1.5 mine "my step" ./absent.sh', RUN], "'./absent.sh' is no program"),
        ([ONE, 'stage 1.5 mine "my step" ./input', RUN], "'./input' is no program"),
        ([ONE, 'stage 1b mine "my step" true', RUN], "expected: stage NUMBER"),
        ([ONE, "stage 2 two", RUN], "expected: stage NUMBER"),
        ([ONE, 'stage 1.5 mine "my step"', TWO, RUN], "has no command"),
        ([ONE, f"{TWO} true", RUN], "takes no command"),
        ([TWO, ONE, RUN], "two stands before one"),
        ([ONE.replace("1", "2"), TWO, RUN], "numbers must rise"),
        ([ONE, TWO, MINE, RUN], "stage 1.5 mine follows stage 2 two"),
        ([ONE, TWO, TWO.replace("2", "3"), RUN], "two stages are named 'two'"),
        ([ONE, RUN, MINE], "must stand above run_stages"),
        ([ONE, f"{RUN} && touch ran"], "a line of its own"),
        ([ONE, "if true; then", RUN, "fi"], "whole commands"),
        ([ONE, TWO], "no run_stages line"),
        ([RUN], "no stage line"),
        (["FARFIELD_WORK_DIR=elsewhere", ONE, RUN], "by --work-dir and --nj alone"),
        ([ONE, f"{MINE}\r", RUN], "CRLF"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_runs(folder, lines, reason):
    printed, ran = run(lines, succeeds=False)
    assert re.search(f"error: .*{reason}", printed, re.DOTALL), printed
    assert not ran
    assert {path.name for path in folder.iterdir()} == {"input", "order", "run.sh"}


@pytest.mark.parametrize(
    ("number", "whole_group"),
    [(signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGKILL, False), (signal.SIGKILL, True)],
)
def test_nothing_outlives_a_stopped_run(folder, number, whole_group):
    escape = "trap 'note tidied' EXIT; (setsid sleep 600 & echo $! >pids); echo $$ >>pids; touch ready; sleep 600"
    process = start([f"slow() {{ {escape}; }}", "stage 0 slow title slow", ONE, RUN])
    until((folder / "ready").exists)
    started = psutil.Process(process.pid).children(recursive=True)
    assert set(map(int, (folder / "pids").read_text().split())) < {one.pid for one in started}
    (os.killpg if whole_group else os.kill)(process.pid, number)
    assert process.wait() == -number
    until(lambda: not any(map(is_alive, started)), 10)
    if number != signal.SIGKILL:
        assert (folder / "order").read_text() == "tidied\n"
    process.stdout.close()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("script", RECIPES, ids=lambda path: str(path.relative_to(RECIPE_DIR)))
def test_every_recipe_takes_a_stage_and_names_crlf(script, folder):
    shutil.copytree(RECIPE_DIR / "utils", folder / "utils")
    (folder / "path.sh").touch()
    (copy := folder / script.relative_to(RECIPE_DIR)).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(script, copy)
    copy.write_text(script.read_text().replace("\nstage 4 ", '\nstage 3.5 mine "my step" echo hello\nstage 4 '))
    conf = [] if "hearing_aid" in str(script) else ["--conf", "smoke"]
    printed = subprocess.check_output([copy, *conf, "--dry-run"], text=True)
    numbers = [float(number) for number in re.findall(r"^stage (\S+)", printed, re.MULTILINE)]
    place = numbers.index(3.5)
    assert max(numbers[:place]) == 3 < min(numbers[place + 1 :])
    copy.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    refused = subprocess.run([copy], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr) == (1, f"error: {copy} has Windows line ends (CRLF); save it with LF\n")


@pytest.mark.parametrize("renewed", [False, True])
def test_a_run_sh_of_release_0_3_0_runs_with_its_own_words_and_with_todays(folder, renewed):
    shutil.copytree(RECIPE_DIR / "tests/released/workspace", folder, dirs_exist_ok=True)
    (folder / "path.sh").touch()
    if renewed:
        shutil.copy(RECIPE_DIR / "utils/stages.sh", folder / "utils")
    printed = subprocess.check_output(["./run.sh", "--conf", "smoke", "--dry-run", "--stop-stage", "3"], text=True)
    assert re.findall(r"^stage (\S+)", printed, re.MULTILINE)[-1] == "3"

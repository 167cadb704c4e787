#!/usr/bin/env python3
"""Notices when a step's results change and its version in a `steps.py` does not.

Bytes differ between processors and libraries, so results are reduced to a few numbers that are compared loosely.
"""

import gzip
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
from safetensors.numpy import load_file
from separation_scenes import meeting
from toy_ctc import ToyCtc

from farfield.cli.script import run_script
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.features.extract import extract
from farfield.features.settings import load_features
from farfield.frontend.chain import load_frontend
from farfield.frontend.enhance import enhance_segments
from farfield.jobs.job import Step
from farfield.jobs.outputs import RUNTIME, STAMP, read_stamp
from farfield.recognisers import steps as model_steps
from farfield.settings import RECIPE_DIR

RECORD = Path(__file__).with_suffix(".json")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
RAISE = "Raise its version in its steps.py and run tests/step_versions.py; or --force, if only a setting changed"
LEARNED = {steps.REPORT.function} | {
    getattr(model_steps, name).function for name in ("TRAIN", "MAKE_GRAPH", "TRAIN_HYBRID", "DECODE", "DECODE_HYBRID")
}


def arrays_in(path, work):
    match path.suffix:
        case ".wav":
            return {"": soundfile.read(path)[0]}
        case ".f32":
            return {"": np.fromfile(path, np.float32)}
        case ".npy":
            return {"": np.load(path)}
        case ".npz":
            return dict(np.load(path))
        case ".safetensors":
            return load_file(path)
        case ".gz" | ".json" | ".xml" | ".txt" | ".csv" | ".ctm" | ".stm":
            text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
            text = text.replace(str(work), "").replace(json.dumps(str(work))[1:-1], "")
            numbers = np.array(NUMBER.findall(text), float)
            return {"numbers": np.arcsinh(numbers), "letters": np.frombuffer(NUMBER.sub("", text).encode(), np.uint8)}
    return {}


def results_of(function, output, work):
    """The function, a name for a kind of array in its output, and one such array."""
    for path in sorted(output.rglob("[!.]*.*")):
        holds_times = (function, path.name) == (steps.REPORT.function, "summary.json")
        if not holds_times and path.parent.name != RUNTIME:  # whose files are those of other steps
            kind = re.sub(r"^[A-Z]{2}\d{4}[a-z]\.([A-D]\.)?|-\d+", "", path.name)  # of any meeting or channel
            for part, array in arrays_in(path, work).items():
                for field in array.dtype.names or [""]:
                    yield function, f"{kind} {part} {field}".strip(), array[field] if field else array


def smoke_results(work):
    for stamp in sorted(work.rglob(STAMP)):
        yield from results_of(read_stamp(stamp.parent)["function"], stamp.parent, work)


def other_results(folder):
    """The same for what smoke.yaml leaves out and is quick: front-ends, features, and CTC decoding."""
    samples, turns, _ = meeting([("a", 0.1, 1.6), ("b", 1.2, 2.9)], 3, channels=8)
    for path in sorted(RECIPE_DIR.glob("conf/frontend/*.yaml")):
        if (frontend := load_frontend(path)).blocks and not frontend.needs_geometry:
            for enhanced in enhance_segments(frontend, samples, turns, device="cpu").values():
                yield steps.ENHANCE.function, path.name, enhanced
    for path in sorted(RECIPE_DIR.glob("conf/features/*.yaml")):
        yield steps.EXTRACT.function, path.name, extract(samples[0], load_features(str(path)))
    toy = ToyCtc(folder, "letters")
    yield from results_of(model_steps.MAKE_CTC_GRAPH.function, toy.graph, folder)
    for decoder in ("greedy", "hlg"):
        yield from results_of(model_steps.DECODE_CTC.function, toy.decode(decoder), folder)


def measure(work):
    """For each step and each kind of array: the count of its values, their mean size, and that of their differences."""
    sums = defaultdict(lambda: defaultdict(lambda: np.zeros(3)))
    with tempfile.TemporaryDirectory() as folder:
        for function, kind, array in chain(smoke_results(work), other_results(Path(folder))):
            if array.dtype.kind in "biuf":
                values = np.nan_to_num(array.astype(float).ravel(), posinf=0, neginf=0)
                sums[function][kind] += values.size, np.abs(values).sum(), np.abs(np.diff(values)).sum()
    return {
        function: {kind: [float(f"{x:.6g}") for x in (n, *np.divide(rest, n or 1))] for kind, (n, *rest) in own.items()}
        for function, own in sums.items()
    }


def versions():
    """In the order of the stages."""
    every = [step for module in (steps, model_steps) for step in vars(module).values() if isinstance(step, Step)]
    return {step.function: step.version for step in sorted(every, key=lambda step: step.stage == "score")}


def is_close(function, old, new):
    """Each tolerance is twice or more what other versions of the libraries, on other instructions, differed by."""
    tolerance = 0.001
    if function in LEARNED:  # a rounding error turns a decision, which only the mean of many values survives
        tolerance = 0.15 if old[0] >= 1000 else np.inf
    return new is not None and all(abs(a - b) <= tolerance * (abs(a) + 1e-6) for a, b in zip(old, new, strict=True))


def unexplained_change(recorded, found, current_versions):
    """What to say of the first step whose results changed, if its version did not. Later steps change with it."""
    for function, version in current_versions.items():
        old, new = recorded["results"].get(function, {}), found.get(function, {})
        # A new front-end or conf file adds a kind, and changes no result.
        if changed := [kind for kind in old if not is_close(function, old[kind], new.get(kind))]:
            if version != recorded["versions"][function]:
                return None
            kind = changed[0]
            return f"{function} gives other results ({kind}: {old[kind]}, now {new.get(kind)}). {RAISE}"
    return None


def check_versions(work):
    """`work` holds a run of smoke.yaml."""
    recorded = json.loads(RECORD.read_text())
    assert not (change := unexplained_change(recorded, measure(work), versions())), change
    assert versions() == recorded["versions"], "a step's version has changed; now run tests/step_versions.py"


def write_record(results):
    text = json.dumps({"versions": versions(), "results": results}, indent=1)
    RECORD.write_text(re.sub(r"\[[^]]*]", lambda row: json.dumps(json.loads(row[0])), text) + "\n")  # a line a kind


def main(work_dir: Path | None = None, force: bool = False) -> None:
    """Record the results of today's steps. --work-dir names a fresh run of smoke.yaml, which is otherwise made.

    --force records changes that come from elsewhere than a step, such as from a setting in smoke.yaml.
    """
    with tempfile.TemporaryDirectory() as folder:
        work = (work_dir or Path(folder)).resolve()
        subprocess.run([RECIPE_DIR / "run.sh", "--conf", "smoke", "--work-dir", work], check=True)
        found = measure(work)
    if not force and (change := unexplained_change(json.loads(RECORD.read_text()), found, versions())):
        raise InputError(change)
    write_record(found)


if __name__ == "__main__":
    run_script(main)

#!/usr/bin/env python3
"""Run the benchmarks, or those named: farfield and its fastest peer in turn, on the same input with equal threads.

    benchmarks/run.py --json rows.json --kaldi-egs KALDI/egs/wsj/s5 --data DIR
    benchmarks/run.py features decode --size large

docs/benchmarks.md has the method and the figures. A peer that is not found is shown as not measured.

To add a benchmark, write a script like wpe.py and list it in SCRIPTS. It runs in a process of its own, and must:
  - take its options from `harness.parse(harness.parser(__doc__))`; any option that it adds needs a default;
  - make its own input (material.py has simulated meetings), and take seconds at `--size tiny`, minutes at `small`;
  - give `harness.report` rows with a short `name`, the input in `note`, and accuracies such as `wer` and `peer_wer`;
  - where its peer or its data is missing, give a row without that timing, whose `note` says what to install or pass.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import harness

# Each script and the names that select it. One with several names is given the chosen ones as arguments.
SCRIPTS = {
    "features.py": ["features"],
    "gmm_training.py": ["train", "sat"],
    "gmm_decoding.py": ["decode"],
    "gmm_gpu.py": ["gpu"],
    "recipe.py": ["recipe"],
    "corpora.py": ["an4", "dry", "reverberant"],
    "startup.py": ["startup"],
    "ds8.py": ["ds8"],
    "wpe.py": ["wpe"],
    "gss.py": ["gss"],
    "separation_commands.py": ["gss_command", "tracked_command"],
    "diarization.py": ["diarization"],
    "memory.py": ["memory"],
    "srp.py": ["srp"],
    "localizer.py": ["localizer"],
    "pretrained.py": ["pretrained"],
    "transcribe.py": ["transcribe_clip", "transcribe_talk", "transcribe_minute", "transcribe_meeting"],
}


def handed_on(options: dict) -> list[str]:
    """The options as arguments again."""
    arguments = []
    for name, given in options.items():
        for value in filter(None, given if isinstance(given, list) else [given]):
            arguments.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return arguments


def main() -> None:
    known = [name for names in SCRIPTS.values() for name in names]
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)} (default: all)")
    options = harness.parse(parser)
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]}; there are {', '.join(known)}")
    rows, failed = [], []
    harness.save(rows, options)  # a path that cannot be written fails now, not after an hour
    for script, names in SCRIPTS.items():
        if chosen := [name for name in names if name in (options.names or known)]:
            with tempfile.TemporaryDirectory() as folder:
                saved = Path(folder, "rows.json")
                arguments = handed_on(vars(options) | {"json": saved, "names": None}) + (chosen if names[1:] else [])
                if subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments]).returncode:
                    failed.append(script)
                rows += json.loads(saved.read_text())["rows"] if saved.exists() else []
            harness.save(rows, options)
    if failed:
        sys.exit(f"error: {', '.join(failed)} failed")


if __name__ == "__main__":
    main()

"""Checks a results folder against Kaldi's compute-wer and NIST's sclite.

With both on PATH: python tests/scoring_peers.py RESULTS_DIR
"""

import csv
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import kaldialign


class Counts(NamedTuple):
    words: int
    substitutions: int
    deletions: int
    insertions: int

    @property
    def wer(self):
        return 100 * sum(self[1:]) / max(self.words, 1)

    @property
    def cost(self):
        """What sclite minimises, where compute-wer minimises the number of errors."""
        return 4 * self.substitutions + 3 * (self.deletions + self.insertions)


class Comparison(NamedTuple):
    system: str
    ours: Counts
    kaldi: Counts
    sclite: Counts

    @property
    def agrees(self):
        close = self.sclite.words == self.ours.words and abs(self.sclite.wer - self.ours.wer) <= 0.1
        return self.kaldi == self.ours and close


def _search(pattern, command, folder):
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return map(int, re.search(pattern, output).groups())


def kaldi_counts(folder, program="compute-wer"):
    command = [program, "--text", "--mode=strict", "ark:ref.txt", "ark:hyp.txt"]
    words, insertions, deletions, substitutions = _search(r"/ (\d+), (\d+) ins, (\d+) del, (\d+) sub", command, folder)
    return Counts(words, substitutions, deletions, insertions)


def sclite_counts(folder, program="sclite"):
    command = [program, "-r", "ref.stm", "stm", "-h", "hyp.ctm", "ctm", "-e", "utf-8", "-o", "rsum", "stdout"]
    return Counts(*_search(r"\| Sum +\| *\d+ +(\d+) *\| *\d+ +(\d+) +(\d+) +(\d+)", command, folder))


def least_sclite_cost(folder):
    """Of the words that were scored, whatever became of them in the STM and CTM."""
    said, heard = ((folder / name).read_text(encoding="utf-8").splitlines() for name in ("ref.txt", "hyp.txt"))
    pairs = ((one.split()[1:], other.split()[1:]) for one, other in zip(said, heard, strict=True))
    found = (kaldialign.edit_distance(*pair, sclite_mode=True) for pair in pairs)
    return sum(Counts(0, one["sub"], one["del"], one["ins"]).cost for one in found)


def compare_with_peers(results_dir, compute_wer="compute-wer", sclite="sclite"):
    """A comparison for each system, under the convention that the tables show."""
    with (results_dir / "wer.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        Comparison(
            row["system"],
            Counts(*(int(row[key]) for key in ("words", "sub", "del", "ins"))),
            kaldi_counts(results_dir / "systems" / row["system"], compute_wer),
            sclite_counts(results_dir / "systems" / row["system"], sclite),
        )
        for row in rows
        if row["class"] == "all" and row["convention"] == rows[0]["convention"]
        if not (results_dir / "systems" / row["system"] / "hyp.rttm").exists()  # whole meetings are for other tools
    ]


if __name__ == "__main__":
    comparisons = compare_with_peers(Path(sys.argv[1]))
    for item in comparisons:
        wers = f"ours {item.ours.wer:.2f}, compute-wer {item.kaldi.wer:.2f}, sclite {item.sclite.wer:.2f}"
        print(f"{'ok     ' if item.agrees else 'DIFFERS'} {item.system}: {wers}")
    sys.exit(not all(item.agrees for item in comparisons))

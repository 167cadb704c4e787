"""Checks a results folder against Kaldi's compute-wer and NIST's sclite, and its whole meetings against meeteval.

With all on PATH: python tests/scoring_peers.py RESULTS_DIR [DSCORE_DIR]
DSCORE_DIR is a checkout of nryant/dscore, which then checks DER.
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


def meeteval_rate(measure, reference, hypothesis):
    options = ["--collar", "5"] if measure == "tcpwer" else []
    command = ["meeteval-wer", measure, "-r", reference, "-h", hypothesis, "--per-reco-out", "-", "--average-out", "-"]
    printed = subprocess.run([*command, *options], capture_output=True, text=True, check=True).stdout
    return 100 * float(re.findall(r'"error_rate": ([\d.e-]+)', printed)[-1])


def dscore_der(checkout, reference, hypothesis):
    command = [sys.executable, Path(checkout) / "score.py", "-r", reference, "-s", hypothesis]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.search(r"OVERALL \*+ +([\d.]+)", printed)[1])


def compare_meetings(results_dir, dscore=None):
    """(system, measure, ours, the peer's) for the rows that decode whole meetings."""
    if not (results_dir / "meetings.csv").exists():
        return
    with (results_dir / "meetings.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in (row for row in rows if row["convention"] == rows[0]["convention"]):
        folder, measure = results_dir / "systems" / row["system"], row["measure"]
        if measure in ("cpwer", "tcpwer"):
            theirs = meeteval_rate(measure, folder / "ref.seglst.json", folder / "hyp.seglst.json")
        elif measure == "der" and dscore:
            theirs = dscore_der(dscore, folder / "ref.rttm", folder / "hyp.rttm")
        else:
            continue
        yield row["system"], measure, float(row["value"]), theirs


if __name__ == "__main__":
    verdicts, results = [], Path(sys.argv[1])
    for item in compare_with_peers(results):
        wers = f"ours {item.ours.wer:.2f}, compute-wer {item.kaldi.wer:.2f}, sclite {item.sclite.wer:.2f}"
        same_words = item.kaldi == item.ours and item.sclite.words == item.ours.words
        cheapest = item.sclite.cost == least_sclite_cost(results / "systems" / item.system)
        verdicts.append((item.agrees or (same_words and cheapest), f"{item.system}: {wers}"))
    for system, measure, ours, theirs in compare_meetings(results, *sys.argv[2:]):
        verdicts.append((abs(ours - theirs) <= 0.02, f"{system}: {measure} ours {ours:.2f}, peer's {theirs:.2f}"))
    for agrees, text in verdicts:
        print("ok     " if agrees else "DIFFERS", text)
    sys.exit(not all(agrees for agrees, _ in verdicts))

"""Which systems the paper's tables hold, and where they are among a set's rows."""

from typing import NamedTuple

from farfield.score.statistics.scored import ScoredSet


class Recipe(NamedTuple):
    frontend: str
    norm: str = "cmvn"
    model: str = "tri"
    adaptation: str = "none"


BEAMFORMERS = {1: "sdm", 2: "ds2", 4: "ds4", 8: "ds8"}
SUPERVISED = Recipe("ds8", adaptation="cmllr_supervised")
UNSUPERVISED = Recipe("ds8", adaptation="cmllr")
SAT = Recipe("ds8", model="sat", adaptation="cmllr")
TABLE_5 = {
    ("no", "none"): Recipe("ds8", "none"),
    ("yes", "none"): Recipe("ds8"),
    ("yes", "supervised (oracle)"): SUPERVISED,
    ("yes", "unsupervised"): UNSUPERVISED,
    ("yes", "SAT, unsupervised"): SAT,
}
TABLE_6 = {
    ("single", "", "1"): Recipe("sdm"),
    ("beamformed", "", "2"): Recipe("ds2"),
    ("concatenated", "SPR", "2"): Recipe("concat2", model="spr"),
    ("concatenated", "2M", "2"): Recipe("concat2", model="2m"),
    ("beamformed", "", "4"): Recipe("ds4"),
    ("concatenated", "SPR", "4"): Recipe("concat4", model="spr"),
    ("concatenated", "2M", "4"): Recipe("concat4", model="2m"),
}


def find(scored: ScoredSet, recipe: Recipe) -> int | None:
    """The row for `recipe`. All rows found in a set share the features (PLP if it has any) and LM of a `tri` row.

    A row with a model of its own comes before one that borrows another front-end's.
    """
    base = min((row.system for row in scored.rows), key=lambda one: (one.model != "tri", one.features != "plp"))
    rows = [
        i
        for i, row in enumerate(scored.rows)
        if (row.system.frontend, row.system.norm, row.system.model, row.system.adaptation) == recipe
        and (row.system.features, row.system.lm) == (base.features, base.lm)
    ]
    return min(rows, key=lambda i: scored.rows[i].borrowed, default=None)


def microphone_series(scored: ScoredSet) -> dict[int, int]:
    """The rows of delay-and-sum by number of microphones: without CMN/CVN as in the paper, unless more have it."""
    series = [
        {count: row for count, name in BEAMFORMERS.items() if (row := find(scored, Recipe(name, norm))) is not None}
        for norm in ("none", "cmvn")
    ]
    longest = max(series, key=len)
    return longest if len(longest) > 1 else {}

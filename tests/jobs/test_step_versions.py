"""The comparison itself. `tests/experiment/test_recipe.py` applies it to a run."""

import json
from copy import deepcopy

import pytest
from step_versions import RECORD, unexplained_change

from farfield.experiment import steps
from farfield.recognisers.steps import DECODE, TRAIN


@pytest.mark.parametrize(("step", "factor"), [(steps.ENHANCE, 1.002), (steps.EXTRACT, 0.998), (TRAIN, 1.2)])
def test_changed_results_are_named_unless_the_version_rose(step, factor):
    recorded = json.loads(RECORD.read_text())
    found, versions = deepcopy(recorded["results"]), recorded["versions"]
    assert unexplained_change(recorded, found, versions) is None
    for values in (*found[step.function].values(), *found[DECODE.function].values()):
        values[1] *= factor
    assert unexplained_change(recorded, found, versions).startswith(f"{step.function} gives other results")
    assert unexplained_change(recorded, found, versions | {step.function: 99}) is None

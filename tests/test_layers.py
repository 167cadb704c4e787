"""Imports point one way: in the order of the table in docs/code.md."""

import ast
import re

from farfield.settings import RECIPE_DIR

PACKAGE = RECIPE_DIR / "src/farfield"
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text())
    for path in PACKAGE.rglob("*.py")
}


def imported_by(module):
    """Dotted names below `farfield`, of modules and of what they hold."""
    return {
        f"{node.module}.{alias.name}".removeprefix("farfield.")
        for node in ast.walk(MODULES[module])
        if isinstance(node, ast.ImportFrom) and node.module.startswith("farfield")
        for alias in node.names
    }


def test_a_subpackage_imports_only_those_above_it_in_the_map():
    order = re.findall(r"^\| `([a-z_.]+)` \|", (RECIPE_DIR / "docs/code.md").read_text(), re.MULTILINE)
    assert {name.split(".")[0] for name in order} == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}

    def place(name):
        return max((index for index, layer in enumerate(order) if f"{name}.".startswith(f"{layer}.")), default=-1)

    for module in MODULES:
        if place(module) >= 0:
            assert not {name for name in imported_by(module) if place(name) > place(module)}, module

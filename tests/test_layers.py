"""Imports point one way: in the order of the table in docs/code.md."""

import ast
import re

from farfield.settings import RECIPE_DIR

PACKAGE = RECIPE_DIR / "src/farfield"


def test_a_subpackage_imports_only_those_above_it_in_the_map():
    order = re.findall(r"^\| `(\w+)` \|", (RECIPE_DIR / "docs/code.md").read_text(), re.MULTILINE)
    assert set(order) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    for place, name in enumerate(order):
        for path in (PACKAGE / name).rglob("*.py"):
            modules = [
                node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
            ]
            imported = {module.split(".")[1] for module in modules if module.startswith("farfield.")}
            assert not imported & set(order[place + 1 :]), path

"""The manual's links, and the pages that code and conf files name, lead somewhere."""

import os
import re

from farfield.settings import RECIPE_DIR

PAGES = [*RECIPE_DIR.glob("*.md"), *RECIPE_DIR.glob("docs/*.md"), *RECIPE_DIR.glob("egs/*/*.md")]
FOLDERS = ("src", "conf", "egs", "local", "steps", "utils", "benchmarks")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def test_every_link_has_its_file_and_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(RECIPE_DIR.glob("docs/*.md")) <= {target for target, _ in links(RECIPE_DIR / "README.md")}


def test_the_pages_that_code_names_exist():
    files = [path for folder in FOLDERS for path in (RECIPE_DIR / folder).rglob("*")] + list(RECIPE_DIR.glob("*.sh"))
    texts = [path.read_text() for path in files if path.suffix in (".py", ".sh", ".yaml")]
    named = {name for text in texts for name in re.findall(r"docs/\w+\.md", text)}
    assert named and [name for name in named if not (RECIPE_DIR / name).exists()] == []


def test_the_scripts_that_pages_give_as_commands_can_be_run():
    command = re.compile(r"(?:^|`)((?:benchmarks|local|steps|tests|utils)/\w+\.(?:py|sh)) [-\w]", re.MULTILINE)
    scripts = {RECIPE_DIR / name for page in PAGES for name in command.findall(page.read_text())}
    assert scripts
    assert [one.name for one in scripts if not (os.access(one, os.X_OK) and one.read_text().startswith("#!"))] == []

import pytest

from farfield.errors import InputError
from farfield.experiment.settings import load_experiment

CLEAN = "corpus:\n  name: réunion\n  simulate: {}\nsystems:\n  - frontend: [ihm, sdm]\n"


def load(folder, text):
    (folder / "own.yaml").write_bytes(text.encode())
    return load_experiment(folder / "own.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace(": ", ":\N{NO-BREAK SPACE}"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "systems: []\n", "own.yaml:6: key 'systems' is given twice"),
        (CLEAN.replace("  name", "\tname"), "has tabs"),
        (CLEAN.replace("name", "Name"), "corpus: unknown key 'Name'; did you mean 'name'"),
        (CLEAN + "include: own.yaml\n", "includes itself"),
        (CLEAN + "include: absent.yaml\n", "absent.yaml: No such file"),
        (CLEAN + "#" * 1_000_000, "1,000,000 bytes at most"),
    ],
    ids=range(6),
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_an_include_adds_systems_and_yields_other_keys(tmp_path):
    (tmp_path / "base.yaml").write_text(CLEAN + "device: cpu\n", encoding="utf-8")
    experiment = load(tmp_path, "include: base.yaml\ndevice: cuda\nsystems: [{frontend: ds8}]\n")
    assert [grid.frontend for grid in experiment.systems] == [("ihm", "sdm"), ("ds8",)]
    assert experiment.device == "cuda"

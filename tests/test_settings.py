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
        (CLEAN + "device: cuad\n", "own.yaml: device: unknown value 'cuad'; did you mean 'cuda'"),
        (CLEAN + "    norm: CMVN\n", "systems.0.norm.0: unknown value 'CMVN'; did you mean 'cmvn'"),
        (CLEAN + "device: 7\n", "choose from auto, cpu, cuda"),
        (CLEAN + "device: 2024-13-45\n", "own.yaml: month"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "100,000 values"),
        ("a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12)), "values"),
        ("a: &a [*a]\n", "nested 32 deep"),
        ("a: " + "[" * 2000, "nested 32 deep"),
    ],
    ids=range(14),
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_an_include_adds_systems_and_yields_other_keys(tmp_path):
    (tmp_path / "base.yaml").write_text(CLEAN + "device: cpu\n", encoding="utf-8")
    experiment = load(tmp_path, "include: base.yaml\ndevice: cuda\nsystems: [{frontend: ds8}]\n")
    assert [grid.frontend for grid in experiment.systems] == [("ihm", "sdm"), ("ds8",)]
    assert experiment.device == "cuda"

"""A trained model's folder, and what is needed beside its weights to use it."""

from pathlib import Path

from farfield.recognisers.in_place import ModelFolder, found_around


def open_folder(path: Path | None) -> ModelFolder:
    assert path, "a model that is trained has a folder"
    return found_around(path)

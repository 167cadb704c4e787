"""Each GPU path against the CPU. A test imports what it needs as it begins, and skips if a package is missing."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def gpu():
    """The device under test. With FARFIELD_TEST_DEVICE=cpu the CPU stands in, which checks only the tests."""
    from farfield.errors import InputError
    from farfield.jobs.gpus import kernel_device

    if (device := os.environ.get("FARFIELD_TEST_DEVICE", "cuda")) == "cuda":
        try:
            kernel_device(device)
        except InputError as error:
            pytest.skip(str(error))
        import torch

        torch.backends.cudnn.allow_tf32 = False  # so that float32 means what it does on the CPU
    return device


@pytest.fixture
def kernels(gpu):
    """The same as torch names it, for code whose CPU path does not use torch."""
    from farfield.jobs.gpus import kernel_device

    return kernel_device(gpu) or "cpu"


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Features from a known HMM, with monophones and their graph from the CPU."""
    speech = pytest.importorskip("toy_speech")
    from farfield.decode.graph import make_graph
    from farfield.gmm.settings import ModelSettings
    from farfield.gmm.train import train_model

    toy = speech.ToyCorpus(tmp_path_factory.mktemp("toy"), noise=0.5)
    toy.gmm, toy.graph = (speech.new_dir(toy.folder / name) for name in ("mono", "graph"))
    toy.settings = ModelSettings(method="monophones", gaussians=40, realignments=8)
    train_model(toy.parts["train"], toy.lang_dir, toy.settings, "cmvn", None, None, toy.gmm)
    make_graph(toy.lang_dir, toy.gmm, toy.graph)
    return toy


@pytest.fixture
def run(tmp_path_factory):
    """Calls a job's function on a new output folder, and returns that."""

    def call(function, *arguments, **keywords):
        function(*arguments, out_dir := tmp_path_factory.mktemp("out"), **keywords)
        return out_dir

    return call


@pytest.fixture
def disagreement():
    """The share of the words in one decode folder that another does not have."""
    from farfield.decode.hypotheses import read_hypotheses
    from farfield.decode.tuning import count_word_errors

    def between(*folders):
        one, other = ([[w.text for w in words or ()] for words in read_hypotheses(each).values()] for each in folders)
        return count_word_errors(one, other) / sum(map(len, one))

    return between

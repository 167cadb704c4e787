"""Which GPUs are chosen and how they are shared out, on mocked cards. `tests/gpu` is for real ones."""

import threading
import time
import warnings
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
import torch

from farfield.errors import InputError
from farfield.experiment.settings import Experiment
from farfield.frontend.kernels import batches, torch_frames
from farfield.frontend.kernels.wpe import wpe
from farfield.jobs import gpus, threads
from farfield.jobs.backends import Local
from farfield.jobs.job import Job, Step
from farfield.jobs.scheduler import Scheduler
from farfield.training.devices import choose_device
from farfield.training.ranks import ranks_to_start
from farfield.training.settings import TrainingSettings

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nMore advice"
OLD_DRIVER = "CUDA initialization: The NVIDIA driver on your system is too old (found version 11040)."


@pytest.fixture
def cards(monkeypatch):
    """Installs cards, each of which torch has kernels for or not. As in torch, an old driver still counts them."""

    def install(*works, old_driver=False):
        def ones(size, device):
            if not works[torch.device(device).index]:
                raise RuntimeError(NO_KERNELS)
            return torch.zeros(size)

        monkeypatch.setattr(gpus, "has_nvidia_driver", lambda: True)
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(works))
        monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
        monkeypatch.setattr(
            torch.cuda, "is_available", lambda: not old_driver or warnings.warn(OLD_DRIVER, stacklevel=1)
        )

    def forget():
        gpus.choose_gpu.cache_clear()
        gpus.kernel_device.cache_clear()

    forget()
    yield install
    forget()


@pytest.mark.parametrize(("old_driver", "cause"), [(False, "no kernel image"), (True, "driver .* is too old")])
def test_auto_takes_the_cpu_where_torch_cannot_use_the_card_and_cuda_names_the_cause(cards, old_driver, cause):
    cards(old_driver, old_driver=old_driver)
    assert (gpus.kernel_device("auto"), choose_device("auto").type) == (None, "cpu")
    assert ranks_to_start(TrainingSettings(), "auto") == 1
    for choose in (gpus.kernel_device, choose_device):
        with pytest.raises(InputError, match=cause):
            choose("cuda")


def test_auto_takes_the_first_card_that_works(cards):
    cards(False, True)
    assert gpus.kernel_device("auto") == str(choose_device("auto")) == "cuda:1"
    assert (gpus.kernel_device("cpu"), choose_device("cpu").type) == (None, "cpu")


def test_a_rank_takes_its_own_card_and_never_the_cpu_beside_another_on_a_gpu(cards, monkeypatch):
    cards(True, True)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert str(choose_device("auto")) == "cuda:1"
    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(InputError, match="sees 2 GPU"):
        choose_device("auto")


def test_one_rank_is_started_for_each_useful_gpu(cards):
    cards(*[True] * 4)
    cases = [({"batches_per_step": 8}, "auto"), ({"batches_per_step": 3}, "cuda"), ({"gpus": 1}, "auto"), ({}, "cpu")]
    assert [ranks_to_start(TrainingSettings(**given), device) for given, device in cases] == [4, 3, 1, 1]
    with pytest.raises(InputError, match="5 GPUs"):
        ranks_to_start(TrainingSettings(gpus=5), "auto")


@pytest.fixture
def three_listed(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf 'GPU 0: a\\n  MIG 1g\\nGPU 1: b\\nGPU 2: c\\n'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_job_sees_only_the_gpus_that_it_was_counted_for_and_has_them_alone(three_listed, tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "_obstacle_apart", {"0": NO_KERNELS}.get)
    step, counts = Step("toy_jobs:hold_gpus", 1, "a", gpu=True), [1, 1, 2, 1, 1]
    jobs = [Job(step, tmp_path / f"job{at}", (str(tmp_path),), gpus=count) for at, count in enumerate(counts)]
    with closing(Local(4)) as backend:
        Scheduler(tmp_path, backend, mock.Mock()).run(jobs)
    seen = [(job.output / "text").read_text().split(",") for job in jobs]
    assert list(map(len, seen)) == counts
    assert {gpu for own in seen for gpu in own} == {"1", "2"}


def test_a_listed_card_that_torch_cannot_use_does_not_limit_the_jobs(three_listed, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-absent")
    with closing(Local(4)) as backend:
        assert backend.has_gpus_for([Job(Step("", 1, "a", gpu=True), tmp_path, ())] * 4)
    assert "GPU GPU-absent is left out (torch sees no GPU" in caplog.text


def test_an_experiment_on_the_cpu_keeps_k2_there():
    given = {"corpus": {"name": "toy"}, "systems": [{"frontend": "sdm"}]}
    assert [Experiment(**given, device=device).k2.device for device in ("auto", "cpu")] == ["auto", "cpu"]
    with pytest.raises(ValueError, match="drop either"):
        Experiment(**given, device="cpu", k2={"device": "cuda"})


def test_no_thread_calls_a_solver_while_torch_loads_them(monkeypatch):
    eigh, loading, loaded = torch.linalg.eigh, threading.Lock(), threading.Event()

    def lazy_eigh(matrices):
        if not loaded.is_set():
            assert loading.acquire(blocking=False), "lazy wrapper should be called at most once"
            time.sleep(0.2)
            loaded.set()
        return eigh(matrices)

    monkeypatch.setattr(torch.linalg, "eigh", lazy_eigh)
    monkeypatch.setattr(batches, "GPU_VALUES", 1)
    monkeypatch.setattr(threads, "_threads", 4)
    torch_frames._load_linear_algebra.cache_clear()
    wpe(np.random.default_rng(0).normal(size=(8, 2, 100)).astype(np.complex64), 2, 1, 1, device="cpu")
    assert loaded.is_set()

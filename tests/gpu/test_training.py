"""The training loop and the scheduler on real cards."""

from copy import deepcopy

import numpy as np
import pytest


@pytest.fixture
def toy_task():
    return pytest.importorskip("toy_task")


@pytest.mark.parametrize("ranks", [1, 2])
def test_ranks_give_the_cpus_weights(toy_task, gpu, run, ranks):
    import torch
    from safetensors.torch import load_file

    from farfield.training.ranks import on_ranks

    if gpu == "cuda" and torch.cuda.device_count() < ranks:
        pytest.skip("there is only one GPU")
    folders = run(on_ranks, ranks, toy_task.train_exactly, gpu), run(toy_task.train_exactly, "cpu")
    torch.testing.assert_close(*(load_file(one / "weights.safetensors") for one in folders), rtol=0, atol=0.02)


def test_training_with_dropout_resumes(toy_task, gpu, tmp_path):
    import torch

    def trained(name, task):
        (tmp_path / name).mkdir(exist_ok=True)
        settings = toy_task.SETTINGS.model_copy(update={"checkpoint_seconds": 0})
        toy_task.fit(model := toy_task.network(), task, settings, tmp_path / name, gpu)
        return model.state_dict()

    with pytest.raises(KeyboardInterrupt):
        trained("cut", toy_task.Regression(16))
    rest = toy_task.Regression()
    torch.testing.assert_close(trained("cut", rest), trained("whole", toy_task.Regression()), rtol=0, atol=0.02)
    assert len(rest.loaded) < 22


@pytest.mark.parametrize("kind", ["gcc", "covariance"])
def test_a_localisers_gradients(gpu, kind):
    nets = pytest.importorskip("farfield.localize.nets")
    import torch

    from farfield.localize.designs import CovarianceDesign, GccDesign

    design = GccDesign(pairs=((0, 1), (2, 1)), hidden=(32,)) if kind == "gcc" else CovarianceDesign(width=16)
    net, rng = nets.build_net(design, 3).eval(), np.random.default_rng(0)
    sound, responses = (rng.standard_normal((72, 3, length), np.float32) for length in (design.span, 16))
    net.calibrate(sound, *[responses] * (kind != "gcc"))

    def gradients(device):
        placed = deepcopy(net).to(device)
        placed(torch.as_tensor(net.features(sound), device=device)).logsumexp(1).mean().backward()
        return [weight.grad.cpu() for weight in placed.parameters()]

    torch.testing.assert_close(gradients(gpu), gradients("cpu"), rtol=1e-2, atol=1e-4)


def test_the_scheduler_finds_the_card(gpu):
    from farfield.jobs.gpus import usable_gpus

    assert bool(usable_gpus()) == (gpu == "cuda")

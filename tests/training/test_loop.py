import logging

import numpy as np
import pytest
import torch
from damages import truncate, zero
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_speech import new_dir
from toy_task import SETTINGS, Regression, network, train_and_save

from farfield.errors import InputError
from farfield.jobs import threads
from farfield.training.buckets import length_buckets
from farfield.training.loop import fit
from farfield.training.ranks import on_ranks
from farfield.training.settings import TrainingSettings


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setattr(threads, "_threads", 1)


def trained(folder, task=None, stateful=True, **changes):
    model = network(stateful)
    fit(model, task or Regression(), SETTINGS.model_copy(update=changes), new_dir(folder), "cpu", Regression())
    return model.state_dict()


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize(("optimiser", "tolerance"), [("adam", 1e-5), ("muon", 5e-3)])  # torch's Muon is in bfloat16
def test_equals_a_plain_loop_with_torchs_optimisers(tmp_path, optimiser, tolerance):
    if optimiser == "muon" and not hasattr(torch.optim, "Muon"):
        pytest.skip("this torch has no Muon to compare with")
    task, rate, decay = Regression(), 0.02, 0.3
    changes = {"learning_rate": rate, "weight_decay": decay, "schedule": "constant", "warmup": 0, "clip": 1.0}
    ours = trained(tmp_path / "a", task, False, optimiser=optimiser, precision="float32", **changes)

    model, snapshots = network(False), []
    matrices = [model[0].weight, model[2].weight]
    optimisers = [
        torch.optim.AdamW([model[2].bias], rate, (0.9, 0.98), weight_decay=0),
        torch.optim.AdamW(matrices, rate, (0.9, 0.98), weight_decay=decay)
        if optimiser == "adam"
        else torch.optim.Muon(matrices, rate, decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    batches = iter(task.loaded[1:])  # the first was only tried
    for _ in range(3):
        for count in (3, 3, 1):
            step = [next(batches) for _ in range(count)]
            loss, rows = task.loss(model, [torch.from_numpy(np.vstack(own)) for own in zip(*step, strict=True)])
            model.zero_grad()
            (loss / rows).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            for one in optimisers:
                one.step()
        snapshots.append({name: weight.clone() for name, weight in model.state_dict().items()})
    expected = {name: (snapshots[1][name] + snapshots[2][name]) / 2 for name in ours}
    torch.testing.assert_close(dict(ours), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("stateful", [False, True])
def test_threads_change_no_bit(tmp_path, stateful):
    alone = trained(tmp_path / "a", stateful=stateful)
    threads.set_threads(4)
    assert_same(trained(tmp_path / "b", stateful=stateful), alone)


def test_batch_normalisation_learns_its_statistics(tmp_path):
    weights = trained(tmp_path / "a", epochs=20, learning_rate=0.002)
    torch.testing.assert_close(weights["1.running_var"], weights["0.weight"].square().sum(1), rtol=0.25, atol=0)


@pytest.mark.parametrize("fatal", [2, 5, 8, 16, 21])
def test_resumes_exactly_from_any_step(tmp_path, fatal):
    whole, rest = trained(tmp_path / "whole"), Regression()
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "cut", Regression(fatal), checkpoint_seconds=0)
    (tmp_path / "cut").rename(tmp_path / "lost")
    assert_same(trained(tmp_path / "cut", rest), whole)
    assert len(rest.loaded) <= 1 + 21 - (fatal - 3)
    (curves,) = (tmp_path / "whole").iterdir()
    assert curves.read_bytes() == (tmp_path / "cut" / curves.name).read_bytes()


def test_a_checkpoint_of_other_settings_is_not_taken_up(tmp_path, caplog):
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "cut", Regression(12), checkpoint_seconds=0)
    (tmp_path / "cut").rename(tmp_path / "lost")
    with caplog.at_level(logging.WARNING):
        assert_same(trained(tmp_path / "cut", learning_rate=0.01), trained(tmp_path / "new", learning_rate=0.01))
    assert "starts anew" in caplog.text


@pytest.mark.parametrize("damage", [truncate, zero])
def test_a_damaged_checkpoint_is_not_taken_up(tmp_path, caplog, damage):
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "cut", Regression(12), checkpoint_seconds=0)
    (tmp_path / "cut").rename(tmp_path / "lost")
    damage(next(tmp_path.rglob("checkpoint.safetensors")))
    assert_same(trained(tmp_path / "cut"), trained(tmp_path / "new"))
    assert "starts anew" in caplog.text


def test_tensorboard_reads_the_curves_and_the_worst_batch_comes_first(tmp_path):
    task = Regression()
    progress = fit(network(), task, SETTINGS.model_copy(update={"epochs": 12}), new_dir(tmp_path / "a"), "cpu", task)
    assert len(task.loaded[0][0]) == 16
    assert progress.losses[-1] < progress.losses[0] / 3
    curves = EventAccumulator(str(tmp_path / "a")).Reload()
    assert [one.value for one in curves.Scalars("epoch/loss")] == pytest.approx(progress.losses)
    assert [one.value for one in curves.Scalars("epoch/validation_loss")] == pytest.approx(progress.validation_losses)
    assert [one.step for one in curves.Scalars("step/learning_rate")] == list(range(1, 37))


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        trained(tmp_path / "a", stateful=False, learning_rate=1e30)


@pytest.mark.parametrize(("schedule", "rate"), [("constant", 2), ("linear", 1.5), ("cosine", 1 + 0.5**0.5)])
def test_schedules(schedule, rate):
    settings = TrainingSettings(learning_rate=2, warmup=0.2, schedule=schedule)
    assert [settings.rate(share) for share in (0.1, 0.2, 0.4)] == pytest.approx([1, 2, rate])


def test_started_ranks_match_one_process(tmp_path):
    for count in (1, 2):
        on_ranks(count, train_and_save, None, new_dir(tmp_path / str(count)))
    torch.testing.assert_close(
        *(load_file(tmp_path / name / "weights.safetensors") for name in "12"), rtol=0, atol=0.01
    )


def test_a_started_ranks_error_reaches_the_user(tmp_path):
    with pytest.raises(InputError, match="this rank has no data"):
        on_ranks(2, train_and_save, 1, new_dir(tmp_path / "a"))


@given(st.lists(st.integers(1, 500), min_size=1, max_size=200), st.integers(1, 2000))
def test_buckets_hold_every_item_once_within_the_budget(lengths, budget):
    lengths = np.array(lengths)
    batches = length_buckets(lengths, budget, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * lengths[batch].max() <= budget for batch in batches)


def test_buckets_waste_little():
    rng = np.random.default_rng(0)
    lengths = rng.integers(30, 1500, 5000)
    assert sum(len(one) * lengths[one].max() for one in length_buckets(lengths, 20_000, rng)) < 1.08 * lengths.sum()

"""A regression task and a network with dropout and batch normalisation, for the training loop's tests."""

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from farfield.errors import InputError
from farfield.training.loop import fit
from farfield.training.ranks import rank
from farfield.training.settings import TrainingSettings

SETTINGS = TrainingSettings(epochs=3, learning_rate=0.05, batches_per_step=3, average=2, optimiser="muon")


class Regression:
    """Seven batches of unequal sizes, so that the last step of an epoch is short. Fails at load number `fatal`."""

    def __init__(self, fatal=None):
        self.loaded, self.fatal = [], fatal

    def batches(self, rng):
        return rng.permutation(np.arange(10, 17)).tolist()

    def size(self, batch):
        return batch

    def load(self, batch, rng):
        if len(self.loaded) == self.fatal:
            raise KeyboardInterrupt
        inputs = rng.normal(size=(batch, 8)).astype(np.float32)
        self.loaded.append((inputs, 2 * inputs[:, :2]))
        return self.loaded[-1]

    def loss(self, model, arrays):
        return (model(arrays[0]) - arrays[1]).square().sum(), len(arrays[0])


def network(stateful=True):
    torch.manual_seed(0)
    middle = [nn.BatchNorm1d(16), nn.Dropout(0.1)] if stateful else []
    return nn.Sequential(nn.Linear(8, 16, bias=False), *middle, nn.Tanh(), nn.Linear(16, 2))


def train_and_save(faulty_rank, out_dir):
    if rank() == faulty_rank:
        raise InputError("this rank has no data")
    model = network()
    fit(model, Regression(), SETTINGS, out_dir, "cpu", Regression())
    save_file(model.state_dict(), out_dir / "weights.safetensors")


def train_exactly(device, out_dir):
    """Without dropout, which each kind of device draws differently, and in full precision."""
    model = network(stateful=False)
    fit(model, Regression(), SETTINGS.model_copy(update={"precision": "float32"}), out_dir, device)
    save_file(model.state_dict(), out_dir / "weights.safetensors")

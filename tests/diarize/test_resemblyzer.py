import numpy as np
import torch

from farfield.diarize import resemblyzer


def test_clips_of_any_lengths_get_the_vectors_of_torchs_lstm():
    weights = {name: torch.tensor(array) for name, array in resemblyzer._weights().items()}
    network = torch.nn.ModuleDict({"lstm": torch.nn.LSTM(40, 256, 3), "linear": torch.nn.Linear(256, 256)})
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    powers = [np.random.default_rng(frames).random((frames, 201), np.float32) for frames in (7, 40, 1, 40, 23)]
    for power, found in zip(powers, resemblyzer.clip_vectors(powers), strict=True):
        states = network["lstm"](torch.tensor(power) @ weights["filters"])[0]
        expected = torch.stack([network["linear"](states[-1]).relu(), states[len(states) // 4 :].mean(0)])
        np.testing.assert_allclose(found, expected.detach(), atol=1e-4, rtol=1e-4)

# A hybrid that trains in seconds, to check an installation.
method: hybrid
after: tri
width: 64
dilations: [1, 2]
batch_seconds: 8
training: {epochs: 6, optimiser: muon, learning_rate: 0.02}

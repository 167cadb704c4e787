# A Conformer that trains in seconds, to check an installation.
method: conformer
decoder: hlg
speeds: [1.0]
units: 50
width: 48
layers: 1
kernel: 7
dropout: 0
batch_seconds: 8
training: {epochs: 6, optimiser: muon, learning_rate: 0.02}

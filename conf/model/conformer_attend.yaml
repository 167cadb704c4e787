# The Conformer-CTC with attention across channels: train on concat8, and decode any number of channels in any order.
method: conformer
decoder: hlg
channels: attend
kept_channels: [2, 4]
speeds: [0.9, 1.0, 1.1]
units: 500
batch_seconds: 300
training:
  epochs: 40
  batches_per_step: 4
  optimiser: muon
  learning_rate: 0.002
  weight_decay: 0.05
  average: 5

# A Conformer-CTC of 18 million parameters, for AMI on one to four GPUs. docs/neural.md lists every setting.
method: conformer
decoder: hlg
channels: concatenate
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

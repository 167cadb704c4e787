# steps/train_localizer.py: a network that finds a talker in 100 ms of an array's audio, trained in simulated rooms.
speech: {train: 10, dev: 0.1, test: 1}  # minutes
network:
  elevations: [0, 22.5, 37.5]  # degrees at which it looks; talkers are from -10 to 50
lessons:
  examples: 120000
  batch: 64
  snrs: [40, 30, 20, 10, 0]
  reverberant: 1
  field_seconds: 30
  training: {epochs: 5, batches_per_step: 2, learning_rate: 0.002}

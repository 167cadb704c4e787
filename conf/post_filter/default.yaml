# steps/train_post_filter.py: the network of the front-end `tracked`, trained in simulated meetings.
simulate:
  seed: 500
  meetings: 28  # each has another room, and 2 to 8 channels
  speech_minutes: 32
  talkers_per_meeting: 3
  test_only: true  # so that they take only `speech_minutes` of recorded speech
  class_shares: [0.2, 0.15, 0.15, 0.5]
  overlap: 0.28
  rt60: [0.25, 0.8]
  snr_db: [6, 30]
steps_per_epoch: 200
training: {epochs: 16, batches_per_step: 1, learning_rate: 0.006, schedule: cosine}

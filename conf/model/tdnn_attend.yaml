# The hybrid TDNN with attention across channels: train on concat8, and decode any number of channels in any order.
method: hybrid
after: tri
headset_alignments: true
channels: attend
kept_channels: [2, 4]
augment: {frequency_masks: 1, frequency_share: 0.15, time_masks: 0.5, time_frames: 10, warp: 0.12, colour: 1}
training:
  epochs: 14
  optimiser: muon
  learning_rate: 0.007
  weight_decay: 0.1

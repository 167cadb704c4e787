# A hybrid TDNN on a GMM's alignments. Its width follows the hours of speech. docs/neural.md lists every setting.
method: hybrid
after: tri
headset_alignments: true
channels: concatenate
augment: {frequency_masks: 1, frequency_share: 0.15, time_masks: 0.5, time_frames: 10, warp: 0.12, colour: 1}
training:
  epochs: 14
  optimiser: muon
  learning_rate: 0.007
  weight_decay: 0.1

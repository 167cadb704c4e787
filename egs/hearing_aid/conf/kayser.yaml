# The study with real speech and measured responses, at a size for two cores. Give --speech and --responses.
measured: true
speech: {train: 120, dev: 12, test: 40}  # minutes
# Channels: 0 and 1 front, 2 and 3 centre, 4 and 5 rear; even ones are left. The paper gives the number of pairs,
# but its picture of them is lost, so these are our choice.
geometries:
  G1: {pairs: [[0, 1]]}
  G2: {pairs: [[0, 1], [0, 4], [1, 5]]}
  G3: {pairs: [[0, 1], [0, 4], [1, 5], [2, 3], [0, 2], [1, 3]]}
nets:  # hidden layers, from Table 2 of the paper
  net1: [800, 1000]
  net2: [600, 600, 600]
  net3: [600, 300, 300, 300, 300]
  net4: [600, 100, 100, 100, 100, 100, 100, 100, 100, 100, 100, 100, 100]
  netR: []
lessons:
  examples: 2500000  # frames, for each network
  batch: 512
  field_seconds: 240
  training: {epochs: 5, batches_per_step: 1, learning_rate: 0.0007, clip: null}  # a higher rate kills units of Net 1
better:
  - network: {milliseconds: 100}
    lessons:
      examples: 400000
      batch: 128
      reverberant: 0.2
      field_seconds: 240
      training: &training {epochs: 5, batches_per_step: 1, learning_rate: 0.002}
  - network: {milliseconds: 10}
    lessons: {examples: 400000, batch: 256, reverberant: 0.2, field_seconds: 240, training: *training}
test: {seconds: 15, field_seconds: 240}  # from each azimuth, at each SNR

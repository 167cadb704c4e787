# The default: the whole study, small enough for a first run. It needs no data of yours.
speech: {train: 6, dev: 0.1, test: 3}  # minutes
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
  examples: 500000  # frames, for each network
  batch: 512
  field_seconds: 60
  training: {epochs: 5, batches_per_step: 1, learning_rate: 0.002, clip: null}
better:
  - network: {milliseconds: 100}
    lessons:
      examples: 50000
      batch: 128
      reverberant: 0.2
      field_seconds: 30
      training: &training {epochs: 5, batches_per_step: 1, learning_rate: 0.003}
  - network: {milliseconds: 10}
    lessons: {examples: 80000, batch: 256, reverberant: 0.2, field_seconds: 30, training: *training}
test: {seconds: 3, field_seconds: 30}  # from each azimuth, at each SNR

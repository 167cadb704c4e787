# The paper's full size: 10 hours of training scenes and 5 of test scenes at each SNR. Give --speech and --responses.
measured: true
speech: {train: 600, dev: 30, test: 300}  # minutes, or as many as the corpus has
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
  examples: 36000000  # 5 SNRs of 10 hours, at a frame every 5 ms
  batch: 512
  field_seconds: 1200
  training: {epochs: 20, batches_per_step: 2, learning_rate: 0.0005, clip: null}
better:
  - network: {milliseconds: 100}
    lessons:
      examples: 1800000  # the same 50 hours
      batch: 128
      reverberant: 0.2
      field_seconds: 1200
      training: &training {epochs: 20, batches_per_step: 2, learning_rate: 0.002}
  - network: {milliseconds: 10}
    lessons: {examples: 18000000, batch: 256, reverberant: 0.2, field_seconds: 1200, training: *training}
test: {seconds: 250, field_seconds: 1200}  # from each azimuth, at each SNR

# Every stage on a few minutes of simulated meetings, to check an installation. Its error rates mean nothing.
corpus:
  name: smoke
  simulate:
    meetings: 4
    speech_minutes: 5

sets:
  names: [NE, OE]
  words_per_class: 20
  dev_words: 30
  share_training: true

score_earlier_models: false
systems:
  - frontend: [ihm, sdm, ds8]
  - {frontend: ds8, set: OE, model: sat, adaptation: cmllr}
  - {frontend: ds8, set: OE, model: tdnn_tiny}

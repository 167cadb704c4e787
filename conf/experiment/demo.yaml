# The default: simulated meetings of synthetic voices, heard by headsets, one distant microphone and eight.
corpus:
  name: demo
  simulate: {}             # 16 talkers in four meetings; see docs/simulation.md for the settings

sets:
  names: [NE, OE]          # equal classes, without and with overlap
  words_per_class: 1500
  dev_words: 800
  share_training: true     # one training part, and so one set of models, for both

systems:                   # each entry stands for every combination of its lists
  - frontend: [ihm, sdm, ds8]
    features: plp
    norm: cmvn
    model: tri
    adaptation: none

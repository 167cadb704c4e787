# The default: simulated meetings of synthetic voices, heard by headsets, one distant microphone and an array.
corpus:
  name: demo
  simulate:                # 16 talkers in four meetings; see docs/simulation.md for the settings
    unheard_minutes: 6     # and a fifth meeting, of four others, from which nothing learns

sets:
  names: [NE, OE]          # equal classes, without and with overlap
  words_per_class: 1500
  dev_words: 800
  share_training: true     # one training part, and so one set of models, for both

decode:                    # enough for 2,000 words; a real vocabulary needs the defaults, 12 and 3000
  beam: 11
  max_active: 1000
measure_signals: false     # true adds SDR and STOI to the report

systems:                   # each entry stands for every combination of its lists
  - frontend: [ihm, sdm, ds8, concat2]
    features: plp
    norm: cmvn
    model: tri
    adaptation: [none, cmllr]
  # Separation is for overlap. It is the dearest front-end, so the beamformer's model decodes it.
  - frontend: gss
    set: OE
    trained_on: ds8
    adaptation: [none, cmllr]
  # Who said what in the fifth meeting, from the recording alone, beside the same with the true turns.
  - frontend: gss
    turns: [given, estimated]
    trained_on: ds8
    trained_for: OE
    adaptation: cmllr

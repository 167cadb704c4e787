# Recorded voices in simulated meetings: ./run.sh --conf conf/experiment/librispeech.yaml --speech DIR
corpus:
  name: librispeech
  needs_speech: true       # all of it is used, each utterance once
  simulate:
    official: true         # dev-clean's talkers get meetings of their own

sets:
  names: [NE, OE]
  words_per_class: 2500
  dev_words: 1500

systems:
  - frontend: [ihm, sdm, ds8]

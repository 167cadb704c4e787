# Neural recognisers beside the GMM, tested on talkers that none of them has heard. Give --speech DIR.
# To reuse the corpus of librispeech.yaml, add --work-dir work/librispeech.
corpus:
  name: librispeech
  needs_speech: true
  simulate:
    official: true

sets:
  names: [official]

score_earlier_models: false
measure_signals: false
systems:
  - {frontend: ds8, model: [sat, lda_sat], adaptation: cmllr}
  - {frontend: [sdm, ds8], model: tdnn}
  - {frontend: concat4, model: tdnn_attend}
  - {frontend: gss, model: tdnn, trained_on: ds8}
  - {frontend: [sdm, ds8, gss], model: parakeet}

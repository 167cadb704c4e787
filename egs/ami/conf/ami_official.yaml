# AMI's full-corpus-ASR partition, with the models that Kaldi's AMI recipe has before its neural ones.
corpus:
  name: ami
  download: {}

sets:
  names: [official]

systems:
  - {frontend: [ihm, sdm, ds8], model: lda_sat, adaptation: cmllr}

scoring:
  conventions: [kaldi, verbatim, whisper]

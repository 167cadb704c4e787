# CMU's AN4 as a Kaldi folder, given as --corpus DIR.
corpus:
  name: an4

sets:
  names: [official]

lang:                      # the corpus's own, from its folder
  lexicon: lexicon.txt
  arpa: lm.arpa

systems:                   # with a row for each earlier stage: mono, tri and lda
  - {frontend: sdm, model: lda_sat, adaptation: cmllr}

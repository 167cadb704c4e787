# Mel-frequency cepstra as in Kaldi's GMM recipes: twelve and c0. docs/models.md lists every setting.
kind: mfcc
mel_bins: 23
cepstra: 13  # c0 included

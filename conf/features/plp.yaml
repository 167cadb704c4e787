# Mel-frequency PLP as in Marino and Hain: twelve cepstra and c0. docs/models.md lists every setting.
kind: plp
mel_bins: 23
lpc_order: 12
cepstra: 13  # c0 included

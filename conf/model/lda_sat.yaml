# Speaker-adaptive training on LDA+MLLT features, as Kaldi's train_sat.sh. Decode it with CMLLR.
method: triphones
after: lda
speaker_adaptive: true
iterations: 24
scale: 1.25

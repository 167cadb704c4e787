# Log mel energies. Neighbouring bands are correlated, so these suit neural models or LDA, not diagonal Gaussians.
kind: fbank
mel_bins: 40

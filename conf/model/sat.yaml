# Speaker-adaptive training, with one CMLLR transform for speech and one for silence. Decode it with CMLLR.
method: triphones
after: tri
speaker_adaptive: true
iterations: 24

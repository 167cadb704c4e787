# Unsupervised MLLR of the means: for each speaker, one transform for speech and one for silence.
method: mllr

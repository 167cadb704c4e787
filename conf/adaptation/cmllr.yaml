# Unsupervised CMLLR from a first pass: for each speaker, one transform for speech and one for silence.
method: cmllr
iterations: 7              # of aligning and estimating
least_frames: 500          # with fewer, speech and silence are pooled; if they still have fewer, the transform is diagonal
least_frames_diagonal: 50  # with fewer, there is none

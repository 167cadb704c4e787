# MLLR of the means from the reference words: an oracle.
method: mllr
supervised: true

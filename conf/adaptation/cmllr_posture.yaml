# Unsupervised CMLLR for each speaker and annotated posture: a speaker at the board is another channel.
method: cmllr
by_posture: true
least_frames_posture: 1500  # with less speech, a posture takes its speaker's transforms

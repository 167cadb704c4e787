"""Sets, features, enhanced audio and hypotheses, written for Kaldi and Lhotse."""

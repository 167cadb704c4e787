# Guided source separation on the whole array: one signal a segment, with the other talkers suppressed.
# It is told who speaks when, by the corpus's annotation or by --rttm.
blocks:
  - gss:
      taps: 10  # of its own WPE; 0 turns that off
      context_seconds: 8  # a window is four times this; a longer one blurs talkers who move
      iterations: 10

# Separation that follows talkers who move: one signal a segment, with other talkers, noise and echo suppressed.
# It is told who speaks when, like gss. It needs no array geometry, and uses one if there is one.
blocks:
  - tracked:
      post_filter: network  # or mask, or none
      least_gain: 0.15      # the post-filter takes away at most 16 dB

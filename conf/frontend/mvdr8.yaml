# MVDR over the whole array, following the same delays as ds8.
blocks:
  - mvdr:
      steering: delays        # as estimated, with calibrated gains; or geometry: the nearest plane wave
      noise: pauses           # coherence of the quietest frames; or diffuse: from the geometry
      diagonal_loading: 0.05  # more tolerates steering errors better, and tends to delay-and-sum

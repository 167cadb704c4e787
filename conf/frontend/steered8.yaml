# MVDR over the whole array, pointed along the localiser's strongest track. It needs the array's geometry.
blocks:
  - steered_mvdr:
      noise: pauses           # coherence of the quietest frames; or diffuse: from the geometry
      diagonal_loading: 0.05  # more tolerates steering errors better, and tends to delay-and-sum

# Monophones from a flat start, trained on the shortest half hour of segments.
method: monophones
iterations: 32
realignments: 22   # crowded into the early iterations
gaussians: 1000

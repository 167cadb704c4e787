# Two-model re-estimation: the single-pass model aligns, and a new tree and model are trained on that.
method: triphones
after: spr
iterations: 24
scale: 1.2         # the paper's two-channel tree grew by as much

# The paper's baseline: tree-clustered cross-word triphones of three states, on deltas and double deltas.
method: triphones
after: mono
iterations: 24
realignments: 3
# Without `states` and `gaussians` the size follows the data, up to 3,000 states of 16 Gaussians at 80 hours.

# Single-pass retraining: the tree and the posteriors of the beamformed model, on concatenated features.
# The experiment's `start_from` names the beamformer.
method: single_pass
after: tri
iterations: 4      # ordinary ones, after the single pass
realignments: 1

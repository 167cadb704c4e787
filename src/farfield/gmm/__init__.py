"""GMM-HMM acoustic models: training, alignment and adaptation."""

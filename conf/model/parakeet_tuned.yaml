# Parakeet, fine-tuned on the front-end's training speech. Sized for a GPU.
method: pretrained
checkpoint: nvidia/parakeet-ctc-0.6b
fine_tune:
  epochs: 3
  learning_rate: 0.00002
  batch_seconds: 60
  batches_per_step: 4
  top_layers: null  # a number trains only that many of the 24, in less memory

# NVIDIA's Parakeet (CC BY 4.0) as it comes: nothing is trained. The first use downloads 2.4 GB.
method: pretrained
checkpoint: nvidia/parakeet-ctc-0.6b  # any CTC model on Hugging Face, or a folder
decoder: greedy                       # or hlg or k2, with the recipe's language model
precision: auto                       # or float32, bfloat16, int8

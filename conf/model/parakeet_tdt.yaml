# NVIDIA's Parakeet transducer (CC BY 4.0): 25 European languages, case and punctuation. The first use downloads 2.5 GB.
method: pretrained
checkpoint: nvidia/parakeet-tdt-0.6b-v3  # any of Parakeet's TDT or RNN-T models for transformers, or a folder
precision: auto                          # or float32, bfloat16, int8

"""Recognisers from Hugging Face checkpoints: CTC models, as they come or fine-tuned, and Whisper."""

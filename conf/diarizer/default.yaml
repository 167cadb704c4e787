# Who speaks when, by place and by voice. docs/diarize.md has every setting, and how to plug in a diariser of your own.
method: space_and_voice
segmentation: onnx-community/pyannote-segmentation-3.0/onnx/model.onnx  # on Hugging Face, or a file
voice_model: resemblyzer

"""The peers of `farfield transcribe` as commands, which print what they hear.

python benchmarks/transcribe_peers.py onnx-asr|faster-whisper MODEL AUDIO THREADS [FOLDER_OF_PACKAGES...]
"""

import sys
from importlib.metadata import distribution

import soundfile


def onnx_asr_text(model: str, audio: str, threads: int) -> str:
    """Cut by Silero's VAD, as onnx-asr's manual says for long audio. Batches of one need no padding."""
    import onnx_asr
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    shared = {"sess_options": options, "providers": ["CPUExecutionProvider"]}
    vad = onnx_asr.load_vad("silero", str(distribution("silero-vad").locate_file("silero_vad/data")), **shared)
    recogniser = onnx_asr.load_model("nemo-conformer-tdt", model, quantization="int8", **shared)
    return " ".join(segment.text for segment in recogniser.with_vad(vad).recognize(audio, batch_size=1))


def faster_whisper_text(model: str, audio: str, threads: int) -> str:
    """Greedy, told the language, and without word times. Without segment times it makes many errors."""
    import faster_whisper

    recogniser = faster_whisper.WhisperModel(model, device="cpu", compute_type="int8", cpu_threads=threads)
    samples = soundfile.read(audio, dtype="float32")[0]  # its own reader fails with the current PyAV
    segments, _ = recogniser.transcribe(samples, language="en", beam_size=1, temperature=0)
    return " ".join(segment.text for segment in segments)


if __name__ == "__main__":
    peer, model, audio, threads, *folders = sys.argv[1:]
    sys.path += folders
    print({"onnx-asr": onnx_asr_text, "faster-whisper": faster_whisper_text}[peer](model, audio, int(threads)))

"""Speech from Piper's voices, with each word's times."""

import json
import threading
from pathlib import Path

import numpy as np

from farfield.errors import InputError
from farfield.files import read_text
from farfield.networks import hub_file, open_network
from farfield.simulate.records import PUNCTUATION, Utterance, Voice
from farfield.simulate.speech import Spoken, audible_span, resample, trim

REPOSITORY = "rhasspy/piper-voices"
SECONDS_PER_SYMBOL = 0.054  # of IPA, on average over the default voices
_DURATIONS = "/Ceil_output_0"  # the tensor in a Piper graph that holds the number of frames for each symbol
_seeding = threading.Lock()


def _fetch(name: str, ending: str) -> Path:
    locale, speaker, quality = name.split("-")
    advice = (
        f"Put {name}.onnx and {name}.onnx.json in the folder {Path('voices').resolve()}, "
        "or give recorded speech with --speech"
    )
    return hub_file(REPOSITORY, f"en/{locale}/{speaker}/{quality}/{name}{ending}", advice)


def voice_files(name: str) -> tuple[Path, Path]:
    """The model and its description: `name` if it is a path, else in ./voices, else from the hub, fetched once."""
    model = Path(name) if name.endswith(".onnx") else Path("voices", f"{name}.onnx")
    if not name.endswith(".onnx") and not model.exists():
        return _fetch(name, ".onnx"), _fetch(name, ".onnx.json")
    files = model, model.with_suffix(".onnx.json")
    for path in files:
        if not path.is_file():
            raise InputError(f"{path}: no such file; a Piper voice is NAME.onnx with NAME.onnx.json beside it")
    return files


def estimate_seconds(ipa: tuple[str, ...]) -> float:
    return round(SECONDS_PER_SYMBOL * sum(len(sounds) + 1 for sounds in ipa), 2)


class Synthesiser:
    """One voice. Its noise is drawn inside the graph, so only the same requests in the same order repeat."""

    def __init__(self, name: str, seed: int) -> None:
        import onnx
        import onnxruntime

        from farfield.simulate.vocoder import Vocoder, cut_before_flow

        model, description = voice_files(name)
        try:
            config = json.loads(read_text(description))
            self._ids: dict[str, list[int]] = config["phoneme_id_map"]
            self._rate: int = config["audio"]["sample_rate"]
            self._noise = config["inference"]["noise_scale"], config["inference"]["noise_w"]
            network = onnx.load_from_string(model.read_bytes())
            self._vocoder = Vocoder(network.graph)
            cut_before_flow(network.graph)
            network.graph.output.add(name=_DURATIONS)
            with _seeding:
                onnxruntime.set_seed(seed)
                self._session = open_network(network.SerializeToString(), any_length=True, optimised=False)
        except Exception as error:  # onnxruntime's errors have no common base
            raise InputError(f"{model}: not a Piper voice, or its .json is damaged ({error})") from None
        if config.get("num_speakers", 1) != 1:
            raise InputError(f"{model}: has {config['num_speakers']} speakers; only voices with one are supported")

    def say(self, utterance: Utterance, voice: Voice, stretch: float = 1.0) -> Spoken:
        symbols, places = "^", []
        for token, sounds in zip(utterance.tokens, utterance.ipa, strict=True):
            if len(symbols) > 1 and token not in PUNCTUATION:
                symbols += " "
            places.append((len(symbols), len(symbols) + len(sounds)))
            symbols += sounds
        ids = [self._ids[symbol][0] for symbol in "_".join(symbols + "$")]
        # Playing the result faster raises pitch and formants, so it is spoken more slowly by as much.
        scales = np.array([self._noise[0], stretch * voice.warp / voice.tempo, self._noise[1]], np.float32)
        inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
        latent, frames = self._session.run(None, inputs)
        audio, frames = self._vocoder(latent[0].T), frames.ravel()

        rate = self._rate * voice.warp
        samples = resample(audio, rate)
        edges = np.r_[0, np.cumsum(frames, dtype=float)] / frames.sum() * len(audio) / rate
        # A symbol is followed by a blank. A word takes the blanks on both its sides.
        times = edges[2 * np.array(places) - [1, 0]]
        last_word = max(index for index, token in enumerate(utterance.tokens) if token not in PUNCTUATION)
        times[last_word:, 1] = edges[-1]  # the last sound rings on into the frames of the full stop
        for index, token in enumerate(utterance.tokens):
            if token in PUNCTUATION:
                times[index] = times[index - 1, 1]
        times[0, 0] = 0
        return trim(samples, np.clip(np.maximum.accumulate(times.ravel()), *audible_span(samples)).reshape(-1, 2))

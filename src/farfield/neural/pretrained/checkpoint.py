"""Finding a checkpoint's files and opening them. Nothing here unpickles a file or runs a checkpoint's own code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from farfield.audio import SAMPLE_RATE
from farfield.errors import InputError
from farfield.files import read_text
from farfield.networks import cached_snapshot

Kind = Literal["ctc", "transducer", "whisper"]

_KINDS: dict[str, Kind] = {"whisper": "whisper", "parakeet_tdt": "transducer", "parakeet_rnnt": "transducer"}
_PATTERNS = ("*.json", "merges.txt", "model.safetensors", "model-*.safetensors")
_NEEDED = (  # one file of each line
    ("config.json",),
    ("model.safetensors", "model.safetensors.index.json"),
    ("preprocessor_config.json", "processor_config.json"),
    ("tokenizer.json", "vocab.json"),
)


def files_in(folder: Path) -> list[Path]:
    """Those that a recogniser may read."""
    return sorted(path for pattern in _PATTERNS for path in folder.glob(pattern) if not path.name.startswith("."))


def _lacking(folder: Path) -> str:
    return ", ".join(" or ".join(names) for names in _NEEDED if not any((folder / name).is_file() for name in names))


def _from_hub(name: str) -> Path:
    if (cached := cached_snapshot(name)) and not _lacking(cached):
        return cached
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(snapshot_download(name, allow_patterns=list(_PATTERNS)))
    except HFValidationError:
        raise InputError(f"{name}: no such folder, and not a Hugging Face name of the form owner/model") from None
    except Exception as error:  # the hub passes on the errors of whichever HTTP library it uses
        raise InputError(
            f"{name}: not a folder, not in the Hugging Face cache, and the download failed ({type(error).__name__}). "
            f"Check the name. Without a network, put model.safetensors and all the .json files of "
            f"https://huggingface.co/{name} into a folder, and give that folder in place of the name"
        ) from None


def locate(checkpoint: str, kind: Kind | None = None) -> Path:
    """The folder that a path or a hub name means, downloaded if need be."""
    folder = Path(checkpoint) if Path(checkpoint).is_dir() else _from_hub(checkpoint)
    if lacking := _lacking(folder):
        note = "; weights in a .bin or .pt file are not read, as unpickling can run code" * ("safetensors" in lacking)
        raise InputError(f"{checkpoint}: the checkpoint lacks {lacking}{note}")
    if kind and kind != (found := kind_of(folder)):
        raise InputError(f"{checkpoint}: is not a {kind} model; set 'kind: {found}' in the model's settings")
    return folder


def read_config(folder: Path) -> dict[str, Any]:
    with reading(folder):
        return dict(json.loads(read_text(folder / "config.json")))


def kind_of(folder: Path) -> Kind:
    return _KINDS.get(str(read_config(folder).get("model_type")), "ctc")


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turn what the libraries say of a damaged or unknown checkpoint into a message that names it."""
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{folder}: not a usable checkpoint ({type(error).__name__}: {reason})") from None


def load_processors(folder: Path) -> tuple[Any, Any]:
    """The feature extractor and the tokenizer."""
    from transformers import AutoFeatureExtractor, AutoTokenizer

    with reading(folder):
        extractor = AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if extractor.sampling_rate != SAMPLE_RATE:
        raise InputError(f"{folder}: the model hears {extractor.sampling_rate} Hz, but front-ends give {SAMPLE_RATE}")
    return extractor, tokenizer


def load_network(folder: Path) -> Any:
    """The model as transformers builds it, in float32 on the CPU."""
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # its warnings are about its own internals
    loader = transformers.AutoModelForSpeechSeq2Seq if kind_of(folder) == "whisper" else transformers.AutoModelForCTC
    with reading(folder):
        network, report = loader.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype="float32", output_loading_info=True
        )
    # Transformers fills missing weights with random ones. The masking vector is used in training only.
    if missing := [name for name in report["missing_keys"] if not name.endswith("masked_spec_embed")]:
        raise InputError(f"{folder}: has no weights for {min(missing)}, so it is not a trained recogniser")
    return network

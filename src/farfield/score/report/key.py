"""What the short names of sets, classes and systems stand for."""

from collections.abc import Iterable, Sequence

from farfield.corpus.manifests import ALL, CLASSES, UNLABELLED
from farfield.score.report.document import Rows, Section, Table
from farfield.score.statistics.scored import RAW, ScoredSet
from farfield.score.study import System

SETS = {
    "NE": "no overlapped speech, equal classes",
    "OE": "with overlapped speech, equal classes",
    "NR": "no overlapped speech, classes in the paper's real proportions",
    "OR": "with overlapped speech, classes in the paper's real proportions",
    "official": "the corpus's own test part, or one that was held out",
}
_CLASS_MARKS = {"H+": "the head or body moves", "H-": "no movement was noted"}
_CLASSES = {
    "sit_H-": "seated, and no movement was noted",
    "sit_H+": "seated, and the head moves",
    "stand_H-": "standing, and no movement was noted",
    "stand_H+": "standing, and the head or body moves",
    UNLABELLED: "speech without a class",
    ALL: "the whole set",
}
_FRONTENDS = {
    "ihm": "individual headset microphones: each speaker's own",
    "sdm": "a single distant microphone",
    **{f"ds{count}": f"delay-and-sum beamforming of {count} microphones" for count in (2, 4)},
    "ds8": "delay-and-sum beamforming of the whole array",
    **{f"concat{count}": f"the features of {count} microphones, concatenated" for count in (2, 4, 8)},
    "mvdr8": "MVDR beamforming of the whole array, along the delays of ds8",
    "mask_mvdr8": "MVDR beamforming of the whole array, from masks of speech and noise",
    "steered8": "MVDR beamforming of the whole array, along the localiser's strongest track",
    "wpe": "one microphone, dereverberated by weighted prediction error",
    "wpe_ds8": "the whole array, dereverberated and then combined by delay-and-sum",
    "gss": "guided source separation, from who speaks when",
    "tracked": "source separation that follows talkers who move",
}
_FEATURES = {
    "plp": "perceptual linear prediction cepstra",
    "mfcc": "mel-frequency cepstra",
    "fbank": "log mel energies",
    "cmvn": "cepstral mean and variance normalisation",
    "cmn": "cepstral mean normalisation",
    RAW: "features without normalisation",
}
_MODELS = {
    "mono": "a monophone GMM",
    "tri": "a triphone GMM",
    "tri_ihm": "a triphone GMM from the headset model's alignments",
    "lda": "a triphone GMM on LDA+MLLT features",
    "sat": "a triphone GMM with speaker-adaptive training",
    "lda_sat": "speaker-adaptive training on LDA+MLLT features",
    "spr": "single-pass retraining of the beamformed model",
    "2m": "two-model re-estimation from the single-pass model",
    "tdnn": "a hybrid time-delay neural network",
    "conformer": "a Conformer trained with CTC",
    "parakeet": "NVIDIA's pretrained Parakeet, with CTC",
    "parakeet_tdt": "NVIDIA's pretrained Parakeet transducer",
    "parakeet_tuned": "Parakeet, fine-tuned on the front-end's training speech",
    "whisper": "OpenAI's pretrained Whisper",
}
_ADAPTATIONS = {
    "cmllr": "a transform of the features for each speaker, from a first pass",
    "cmllr_posture": "a transform of the features for each speaker and annotated posture",
    "cmllr_supervised": "a transform of the features for each speaker, from the reference words",
    "mllr": "a transform of the means for each speaker, from a first pass",
    "mllr_supervised": "a transform of the means for each speaker, from the reference words",
}
_MEASURES = {
    "OOV": "test words that are out of the recogniser's vocabulary",
    "SDR": "signal-to-distortion ratio; higher is better",
    "STOI": "short-time objective intelligibility, from 0 to 1",
}


def class_marks(classes: Iterable[str]) -> dict[str, str]:
    return _CLASS_MARKS if set(classes) & set(CLASSES) else {}


def _frontend_meaning(system: System) -> str:
    """A user's own front-end is described by its blocks."""
    if system.external:
        return f"{system.external} that came from elsewhere"
    settings = system.settings.get("frontend")
    blocks = [name for block in settings.get("blocks", ()) for name in block] if isinstance(settings, dict) else []
    return _FRONTENDS.get(system.frontend) or ", then ".join(blocks)


def _measures_in(sets: Sequence[ScoredSet]) -> list[str]:
    systems = [row.system for scored in sets for row in scored.rows]
    names = ["OOV"] if any(system.oov_rate is not None for system in systems) else []
    return [*names, "SDR", "STOI"] if any(system.signal for system in systems) else names


def key_section(sets: Sequence[ScoredSet]) -> Section:
    """The names that occur, by kind."""
    rows = [row for scored in sets for row in scored.rows]
    words = [word for row in rows for word in row.label.split()]
    classes = [name for scored in sets if len(scored.classes) > 2 for name in scored.classes]
    kinds: dict[str, dict[str, str | None]] = {
        "set": {scored.name: SETS.get(scored.name) for scored in sets},
        "class": {name: _CLASSES.get(name) for name in classes},
        "front-end": {row.system.frontend: _frontend_meaning(row.system) for row in rows},
        "features": {word: _FEATURES.get(word) for word in words},
        "model": {row.system.model: _MODELS.get(row.system.model) for row in rows},
        "adaptation": {row.system.adaptation: _ADAPTATIONS.get(row.system.adaptation) for row in rows},
        "measure": {name: _MEASURES[name] for name in _measures_in(sets)},
    }
    lines: Rows = [[name, kind, meaning] for kind, own in kinds.items() for name, meaning in own.items() if meaning]
    note = "A system is named by its front-end, features, model and adaptation."
    table = Table("Key to the names", ["Name", "Kind", "Meaning"], lines, labels=3, note=note)
    return Section("Key", [table] if lines else [])

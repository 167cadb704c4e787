"""The kinds of model that a file in `conf/model` can describe."""

from typing import get_args

from farfield.gmm.settings import ModelSettings
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.settings import ConformerSettings, HybridSettings
from farfield.settings import load_by_method

CtcSettings = ConformerSettings | PretrainedSettings
AnyModel = ModelSettings | HybridSettings | CtcSettings


def load_model(name_or_file: str) -> AnyModel:
    return load_by_method(name_or_file, get_args(AnyModel))


def is_speaker_adaptive(model: AnyModel) -> bool:
    return isinstance(model, ModelSettings) and model.speaker_adaptive


def is_trained(model: AnyModel) -> bool:
    return not isinstance(model, PretrainedSettings) or model.fine_tune is not None


def takes_any_channels(model: AnyModel) -> bool:
    return isinstance(model, HybridSettings | ConformerSettings) and model.channels == "attend"

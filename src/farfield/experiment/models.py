"""The kinds of model that a file in `conf/model` can describe."""

from typing import get_args

from farfield.errors import InputError
from farfield.gmm.settings import ModelSettings
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.settings import ConformerSettings, HybridSettings
from farfield.settings import find_conf, parse_settings, read_yaml, suggest

CtcSettings = ConformerSettings | PretrainedSettings
AnyModel = ModelSettings | HybridSettings | CtcSettings


def load_model(name_or_file: str) -> AnyModel:
    path = find_conf("model", name_or_file)
    content = read_yaml(path)
    kinds: dict[str, type[AnyModel]] = {
        method: kind for kind in get_args(AnyModel) for method in get_args(kind.model_fields["method"].annotation)
    }
    if (method := str(content.get("method"))) not in kinds:
        raise InputError(f"{path}: method: '{method}' is not a kind of model; {suggest(method, kinds)}")
    return parse_settings(kinds[method], content, path)


def is_speaker_adaptive(model: AnyModel) -> bool:
    return isinstance(model, ModelSettings) and model.speaker_adaptive


def is_trained(model: AnyModel) -> bool:
    return not isinstance(model, PretrainedSettings) or model.fine_tune is not None


def takes_any_channels(model: AnyModel) -> bool:
    return isinstance(model, HybridSettings | ConformerSettings) and model.channels == "attend"

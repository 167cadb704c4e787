"""What depends on what, from the features on: the jobs that train each kind of model and decode with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from farfield.decode.k2_settings import K2Settings
from farfield.experiment import steps
from farfield.experiment.models import CtcSettings, is_trained
from farfield.experiment.planner import Planner, planned_once
from farfield.experiment.systems import ModelKey, SystemKey
from farfield.gmm.settings import ModelSettings
from farfield.jobs.job import Job, Step
from farfield.lang.folder import LEXICON, SYMBOLS
from farfield.lang.subwords import UNITS_FILE
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.neural.settings import ConformerSettings, HybridSettings

_GMM_BYTES, _NETWORK_BYTES, _CHECKPOINT_BYTES = 10**7, 10**8, 25 * 10**8
_GRAPH_BYTES, _DECODE_BYTES, _EMISSION_BYTES_A_SECOND = 5 * 10**7, 10**6, 25_000


def _without_decoding(settings: CtcSettings, *others: str) -> CtcSettings:
    """So that another choice of decoder, or of `others`, does not run the network again."""
    defaults = type(settings).model_fields
    return settings.model_copy(update={name: defaults[name].default for name in ("decoder", *others)})


class Recognisers:
    def __init__(self, planner: Planner) -> None:
        self.planner, self._systems, self._job = planner, planner.systems, planner.job
        self._experiment = planner.systems.experiment

    def _beside_model(self, key: ModelKey, frontend: str, ending: str) -> Path:
        inputs = f"{key.features}/{key.training}.{key.norm}" if key.features else f"pretrained/{key.training}"
        return self.planner.folder_of(frontend) / inputs / f"{key.name}{ending}"

    def _output_of(self, key: SystemKey, ending: str) -> Path:
        borrowed = "" if key.model.frontend == key.frontend else f".of_{key.model.frontend}"
        return self._beside_model(key.model, key.frontend, borrowed + ending)

    def _lang(self, key: ModelKey) -> Path:
        return self.planner.lang(key.training).output

    def _training_features(self, key: ModelKey, speed: float = 1.0) -> Path:
        return self.planner.features(key.frontend, key.features, key.training, "train", speed).output

    def _tested_features(self, key: SystemKey, part: str) -> Path:
        return self.planner.features(key.frontend, key.model.features, key.set, part).output

    def _on_audio(self, step: Step, output: Path, heard: tuple[str, str, str], *arguments: Any, **options: Any) -> Job:
        """A pretrained model's job on a (front-end, set, part). Its settings lead the other `arguments`."""
        (enhanced, originals), manifest = self.planner.audio(*heard), self.planner.data.manifest(*heard[1:])
        reads = (*originals, *arguments[0].input_files())
        return self._job(step, output, manifest, enhanced, *arguments, self._experiment.device, reads=reads, **options)

    def _gmm_job(self, step: Step, output: Path, *arguments: Any, **options: Any) -> Job:
        if self._experiment.gmm_device == "cuda":
            step, options = replace(step, gpu=True), options | {"keywords": {"device": "cuda"}}
        return self._job(step, output, *arguments, **options)

    def trained(self, key: ModelKey) -> Path | None:
        """A model's folder, unless it is used as it comes."""
        return self._model(key).output if is_trained(self._systems.models[key.name]) else None

    @planned_once
    def _model(self, key: ModelKey) -> Job:
        settings, parent = self._systems.models[key.name], self._systems.parent(key)
        output, device = self._beside_model(key, key.frontend, ""), self._experiment.device
        if isinstance(settings, PretrainedSettings):
            heard, tuning = (key.frontend, key.training, "train"), _without_decoding(settings, "precision")
            gpus = (settings.fine_tune and settings.fine_tune.gpus) or 1
            return self._on_audio(steps.FINE_TUNE, output, heard, tuning, size=_CHECKPOINT_BYTES, gpus=gpus)
        if isinstance(settings, ConformerSettings):
            at_speeds = [self._training_features(key, speed) for speed in settings.speeds]
            arguments = (at_speeds, _without_decoding(settings), key.norm, device)
            return self._job(
                steps.TRAIN_CONFORMER, output, *arguments, size=_NETWORK_BYTES, gpus=settings.training.gpus or 1
            )
        features, lang, before = self._training_features(key), self._lang(key), parent and self.trained(parent)
        only = {lang: (LEXICON, SYMBOLS)}
        if isinstance(settings, HybridSettings):
            inputs = (features, lang, before, settings, key.norm, device)
            return self._job(
                steps.TRAIN_HYBRID, output, *inputs, only=only, size=_NETWORK_BYTES, gpus=settings.training.gpus or 1
            )
        step = steps.TRAIN_SAT if settings.speaker_adaptive else steps.TRAIN
        earlier = self._training_features(parent) if parent and settings.method == "single_pass" else None
        return self._gmm_job(
            step, output, features, lang, settings, key.norm, before, earlier, only=only, size=_GMM_BYTES
        )

    @planned_once
    def _graph(self, key: ModelKey) -> Job:
        """HCLG. A model that keeps its parent's tree shares its graph."""
        keeps_tree = self._systems.models[key.name].method in ("single_pass", "hybrid")
        if keeps_tree and (parent := self._systems.parent(key)):
            return self._graph(parent)
        output, model = self._beside_model(key, key.frontend, ".graph"), self._model(key).output
        return self._job(steps.MAKE_GRAPH, output, self._lang(key), model, size=_GRAPH_BYTES)

    def _emissions(self, key: SystemKey, settings: CtcSettings, part: str) -> Path:
        output, model = self._output_of(key, f".emissions.{key.set}.{part}"), self.trained(key.model)
        size = round(self.planner.seconds(key.set, part) * _EMISSION_BYTES_A_SECOND)
        if isinstance(settings, ConformerSettings):
            arguments = (self._tested_features(key, part), model, self._experiment.device)
            return self._job(steps.EMIT_CONFORMER, output, *arguments, size=size).output
        heard = (key.frontend, key.set, part)
        return self._on_audio(
            steps.EMIT_PRETRAINED, output, heard, _without_decoding(settings), model, size=size
        ).output

    def _decode_ctc(self, key: SystemKey, settings: CtcSettings) -> Job:
        output, experiment = self._output_of(key, f".decode.{key.set}.{key.decoder}"), self._experiment
        if isinstance(settings, PretrainedSettings) and settings.kind == "whisper":
            heard = (key.frontend, key.set, "test")
            return self._on_audio(steps.DECODE_WHISPER, output, heard, settings, None, size=_DECODE_BYTES)
        test = self._emissions(key, settings, "test")
        dev = lang = graph = larger = None
        if key.uses_lm:
            dev, lang = self._emissions(key, settings, "dev"), self._lang(key.model)
            # A checkpoint's units are first written down with its output.
            units = self.trained(key.model) if isinstance(settings, ConformerSettings) else dev
            place, only = self._beside_model(key.model, key.model.frontend, ".graph"), {units: (UNITS_FILE,)}
            graph = self._job(steps.MAKE_CTC_GRAPH, place, lang, units, only=only, size=_GRAPH_BYTES).output
        k2 = experiment.k2 if key.decoder == "k2" else K2Settings()
        step = steps.DECODE_K2 if key.decoder == "k2" and k2.device != "cpu" else steps.DECODE_CTC
        if rescoring := k2.rescoring_lang(experiment.lang):
            larger = self.planner.lang(key.model.training, rescoring).output
        arguments = (test, dev, lang, graph, key.decoder, experiment.decode, k2, larger)
        return self._job(step, output, *arguments, size=_DECODE_BYTES)

    @planned_once
    def decode(self, key: SystemKey) -> Job:
        settings, first_pass = self._systems.models[key.model.name], self._systems.first_pass(key)
        if isinstance(settings, CtcSettings):
            return self._decode_ctc(key, settings)
        output = self._output_of(key, f".decode.{key.set}.{key.adaptation}")
        shared = (
            self._tested_features(key, "test"),
            None if first_pass else self._tested_features(key, "dev"),
            self._lang(key.model),
            self._model(key.model).output,
            self._graph(key.model).output,
            self._experiment.decode,
        )
        if not isinstance(settings, ModelSettings):
            return self._job(steps.DECODE_HYBRID, output, *shared, self._experiment.device, size=_DECODE_BYTES)
        adaptation, earlier = self._systems.adaptations[key.adaptation], first_pass and self.decode(first_pass).output
        return self._gmm_job(steps.DECODE, output, *shared, adaptation, earlier, size=_DECODE_BYTES)

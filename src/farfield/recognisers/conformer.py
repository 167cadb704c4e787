"""The Conformer as a recogniser."""

from pathlib import Path

from farfield.choices import Device
from farfield.jobs.job import Job
from farfield.lang.subwords import Units
from farfield.neural.settings import ConformerSettings
from farfield.recognisers import steps
from farfield.recognisers.ctc import CtcRecogniser, load_reader
from farfield.recognisers.keys import ModelKey, Part, SystemKey
from farfield.recognisers.plan import Plan
from farfield.recognisers.recogniser import Needs, Recognise


class Conformer(ConformerSettings, CtcRecogniser):
    def needs(self) -> Needs:
        attends = self.channels == "attend"
        return Needs(self.features, "any" if attends else "as trained", training=True, decoders=self.decoders)

    def load(self, folder: Path | None, device: Device) -> Recognise:
        from farfield.neural.conformer import OUTPUT_SHIFT, ConformerModel
        from farfield.recognisers.features import on_features

        assert folder
        model, read = ConformerModel.load(folder, device), load_reader(folder, Units.load(folder), OUTPUT_SHIFT)
        return on_features(model.features, lambda test: read(model.outputs_for(test)))

    def training_job(self, plan: Plan, key: ModelKey) -> Job:
        at_speeds = [plan.features(key.train, key.features, speed) for speed in self.speeds]
        settings, output = self.without_decoding(), plan.model_folder(key)
        job = steps.TRAIN_CONFORMER(at_speeds, settings, key.norm, plan.settings.device, out_dir=output)
        return job.needing(size=10**8, gpus=self.training.gpus or 1)

    def emitting_job(self, plan: Plan, row: SystemKey, part: Part, output: Path) -> Job:
        features = plan.features(part, row.model.features)
        return steps.EMIT_CONFORMER(features, plan.model(row.model), plan.settings.device, out_dir=output)

    def units_folder(self, plan: Plan, row: SystemKey) -> Path:
        return plan.model(row.model)

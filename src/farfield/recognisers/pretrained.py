"""A checkpoint from Hugging Face as a recogniser, as it comes or fine-tuned."""

from pathlib import Path
from typing import Self

from farfield.choices import Device
from farfield.jobs.job import Job
from farfield.neural.pretrained.checkpoint import kind_of, locate
from farfield.neural.pretrained.languages import language_code
from farfield.neural.pretrained.settings import PretrainedSettings
from farfield.recognisers import steps
from farfield.recognisers.ctc import CtcRecogniser, load_reader
from farfield.recognisers.keys import ModelKey, Part, SystemKey
from farfield.recognisers.plan import Plan
from farfield.recognisers.recogniser import Needs, Recognise


class Pretrained(PretrainedSettings, CtcRecogniser):
    def needs(self) -> Needs:
        decoders = self.decoders if self.kind == "ctc" else ("greedy",)
        return Needs(training=bool(self.fine_tune), decoders=decoders, skips_speech=self.kind == "transducer")

    def speaking(self, language: str) -> Self:
        if self.kind == "ctc":
            return super().speaking(language)
        return self.model_copy(update={"language": language_code(locate(self.checkpoint), language)})

    def load(self, folder: Path | None, device: Device) -> Recognise:
        from farfield.decode.written import load_writer, recognise_written
        from farfield.neural.pretrained.ctc import CtcModel

        if kind_of(checkpoint := locate(str(folder or self.checkpoint))) != "ctc":
            writer = load_writer(checkpoint, self.precision, device, self.language)
            return lambda utterances: recognise_written(writer, utterances.segments, utterances.read_one)[0]
        model = CtcModel(checkpoint, self.precision, device)
        read = load_reader(folder, model.units, model.frame_shift)
        return lambda utterances: read(model.log_probs((segment, samples[0]) for segment, samples in utterances))

    def training_job(self, plan: Plan, key: ModelKey) -> Job:
        (enhanced, originals), manifest = plan.audio(key.train), plan.manifest(key.train)
        settings, gpus = self.without_decoding("precision"), (self.fine_tune and self.fine_tune.gpus) or 1
        job = steps.FINE_TUNE(manifest, enhanced, settings, plan.settings.device, out_dir=plan.model_folder(key))
        return job.needing(reads=(*originals, *self.input_files()), size=25 * 10**8, gpus=gpus)

    def emitting_job(self, plan: Plan, row: SystemKey, part: Part, output: Path) -> Job:
        (enhanced, originals), tuned = plan.audio(part), plan.trained(row.model)
        step = steps.EMIT_PRETRAINED if self.kind == "ctc" else steps.DECODE_WRITTEN
        job = step(plan.manifest(part), enhanced, self.without_decoding(), tuned, plan.settings.device, out_dir=output)
        return job.needing(reads=(*originals, *self.input_files()))

    def decoding_job(self, plan: Plan, row: SystemKey) -> Job:
        if self.kind == "ctc":
            return super().decoding_job(plan, row)
        return self.emitting_job(plan, row, row.test, plan.decode_folder(row))  # its output is words already

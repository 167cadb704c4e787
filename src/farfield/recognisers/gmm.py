"""The GMM-HMM as a recogniser."""

from dataclasses import replace
from pathlib import Path

from farfield.choices import Device
from farfield.errors import InputError
from farfield.gmm.settings import AdaptationSettings, ModelSettings
from farfield.jobs.job import Job
from farfield.lang.folder import LEXICON, SYMBOLS
from farfield.recognisers import steps
from farfield.recognisers.folder import open_folder
from farfield.recognisers.keys import ModelKey, SystemKey
from farfield.recognisers.plan import Catalogue, Plan
from farfield.recognisers.recogniser import Needs, Recognise, Recogniser

USUAL_FEATURES = "plp"


def gmm_named(catalogue: Catalogue, name: str, follower: str) -> Gmm:
    if not isinstance(found := catalogue.models[name], Gmm):
        raise InputError(f"model '{follower}' comes after '{name}', which is not a GMM")
    return found


class Gmm(ModelSettings, Recogniser):
    def needs(self) -> Needs:
        seed, adaptation = self.method == "single_pass", "cmllr" if self.speaker_adaptive else "none"
        return Needs(USUAL_FEATURES, "as trained", training=True, adaptation=adaptation, decoders=(), seed=seed)

    def load(self, folder: Path | None, device: Device) -> Recognise:
        from farfield.decode.gmm import GmmDecoder
        from farfield.recognisers.features import on_features

        stored = open_folder(folder)
        decoder = GmmDecoder(stored.lang, stored.path, stored.graph, stored.search)
        weights = decoder.tune(stored.dev)
        adaptation = AdaptationSettings(method="cmllr" if decoder.model.canonical else "none")
        return on_features(decoder.model.features, lambda test: decoder.recognise(test, weights, adaptation)[0])

    def parent(self, catalogue: Catalogue, key: ModelKey) -> ModelKey | None:
        if self.after is None:
            return None
        name, frontend = catalogue.models.add(self.after), key.frontend
        before = gmm_named(catalogue, name, key.name)
        if self.after_frontend:
            frontend = catalogue.frontends.add(self.after_frontend)
        elif not (self.speaker_adaptive or before.lda or before.method == "single_pass"):
            frontend = catalogue.seeds.get(frontend, frontend)
        return replace(key, frontend=frontend, name=name)

    def _unadapted(self, catalogue: Catalogue, key: ModelKey) -> list[ModelKey]:
        """Those of a model's ancestry that can decode without adaptation."""
        return [one for one in catalogue.ancestry(key) if not gmm_named(catalogue, one.name, key.name).speaker_adaptive]

    def earlier_rows(self, catalogue: Catalogue, row: SystemKey) -> list[SystemKey]:
        own = (model for model in self._unadapted(catalogue, row.model) if model.frontend == row.frontend)
        return [replace(row, model=model, adaptation="none") for model in own]

    def training_job(self, plan: Plan, key: ModelKey) -> Job:
        features, lang = plan.features(key.train, key.features), plan.lang(key.training).output
        parent = self.parent(plan.catalogue, key)
        paired = parent if self.method == "single_pass" else None
        job = (steps.TRAIN_SAT if self.speaker_adaptive else steps.TRAIN)(
            features,
            lang,
            self,
            key.norm,
            previous_dir=plan.model(parent) if parent else None,
            previous_features_dir=plan.features(paired.train, paired.features) if paired else None,
            device=plan.settings.gmm_device,
            out_dir=plan.model_folder(key),
        )
        return job.on_gpu(plan.settings.gmm_device == "cuda").needing(only={lang: (LEXICON, SYMBOLS)}, size=10**7)

    def graph(self, plan: Plan, row: SystemKey) -> Path:
        return self.hclg(plan, row.model)

    def hclg(self, plan: Plan, key: ModelKey) -> Path:
        """A model that keeps its parent's tree shares its graph."""
        if self.method == "single_pass" and (parent := self.parent(plan.catalogue, key)):
            return gmm_named(plan.catalogue, parent.name, key.name).hclg(plan, parent)
        lang, output = plan.lang(key.training).output, plan.model_folder(key, ".graph")
        return plan.add(steps.MAKE_GRAPH(lang, plan.model(key), out_dir=output).needing(size=5 * 10**7)).output

    def decoding_job(self, plan: Plan, row: SystemKey) -> Job:
        """An adapted decode starts from the unadapted one; for SAT, from that of the model before it."""
        key, adaptation = row.model, plan.catalogue.adaptations[row.adaptation]
        first_pass = replace(row, model=self._unadapted(plan.catalogue, key)[-1], adaptation="none")
        adapts = adaptation.method != "none"
        job = steps.DECODE(
            test_dir=plan.features(row.test, key.features),
            dev_dir=None if adapts else plan.features(row.dev, key.features),
            lang_dir=plan.lang(key.training).output,
            model_dir=plan.model(key),
            graph_dir=self.graph(plan, row),
            settings=plan.settings.decode,
            adaptation=adaptation,
            first_pass_dir=plan.decode(first_pass).output if adapts else None,
            device=plan.settings.gmm_device,
            out_dir=plan.decode_folder(row),
        )
        return job.on_gpu(plan.settings.gmm_device == "cuda")

"""The hybrid network as a recogniser."""

from pathlib import Path

from farfield.choices import Device
from farfield.jobs.job import Job
from farfield.lang.folder import LEXICON, SYMBOLS
from farfield.neural.settings import HybridSettings
from farfield.recognisers import steps
from farfield.recognisers.folder import open_folder
from farfield.recognisers.gmm import USUAL_FEATURES, gmm_named
from farfield.recognisers.keys import ModelKey, SystemKey
from farfield.recognisers.plan import Catalogue, Plan
from farfield.recognisers.recogniser import Needs, Recognise, Recogniser


class Hybrid(HybridSettings, Recogniser):
    def needs(self) -> Needs:
        return Needs(self.features, "any" if self.channels == "attend" else "as trained", training=True, decoders=())

    def load(self, folder: Path | None, device: Device) -> Recognise:
        from farfield.decode.hybrid import HybridDecoder
        from farfield.recognisers.features import on_features

        stored = open_folder(folder)
        decoder = HybridDecoder(stored.lang, stored.path, stored.graph, stored.search, device)
        weights = decoder.tune(stored.dev)
        return on_features(decoder.network.features, lambda test: decoder.recognise(test, weights))

    def parent(self, catalogue: Catalogue, key: ModelKey) -> ModelKey:
        """The GMM that gives the alignments and the tree."""
        gmm_named(catalogue, name := catalogue.models.add(self.after), key.name)
        if self.headset_alignments and catalogue.has_headsets():
            frontend = catalogue.frontends.add("ihm")
        else:
            single = key.frontend if catalogue.frontends[key.frontend].streams == 1 else "sdm"
            frontend = catalogue.seeds.get(key.frontend, single)
        return ModelKey(key.training, frontend, USUAL_FEATURES, "cmvn", name)

    def training_job(self, plan: Plan, key: ModelKey) -> Job:
        features, lang = plan.features(key.train, key.features), plan.lang(key.training).output
        gmm, output = plan.model(self.parent(plan.catalogue, key)), plan.model_folder(key)
        job = steps.TRAIN_HYBRID(features, lang, gmm, self, key.norm, plan.settings.device, out_dir=output)
        return job.needing(only={lang: (LEXICON, SYMBOLS)}, size=10**8, gpus=self.training.gpus or 1)

    def graph(self, plan: Plan, row: SystemKey) -> Path:
        parent = self.parent(plan.catalogue, row.model)
        return gmm_named(plan.catalogue, parent.name, row.model.name).hclg(plan, parent)

    def decoding_job(self, plan: Plan, row: SystemKey) -> Job:
        return steps.DECODE_HYBRID(
            test_dir=plan.features(row.test, row.model.features),
            dev_dir=plan.features(row.dev, row.model.features),
            lang_dir=plan.lang(row.model.training).output,
            model_dir=plan.model(row.model),
            graph_dir=self.graph(plan, row),
            settings=plan.settings.decode,
            device=plan.settings.device,
            out_dir=plan.decode_folder(row),
        )

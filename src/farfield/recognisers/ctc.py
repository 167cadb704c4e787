"""What recognisers with CTC output share: it is stored once, and read by any of the decoders."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self, get_args

import numpy as np

from farfield.choices import Decoder
from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Hypotheses
from farfield.decode.k2_settings import K2Settings
from farfield.decode.settings import DecodeSettings
from farfield.jobs.job import Job
from farfield.lang.subwords import UNITS_FILE, Units
from farfield.recognisers import steps
from farfield.recognisers.folder import open_folder
from farfield.recognisers.keys import Part, SystemKey
from farfield.recognisers.plan import Plan
from farfield.recognisers.recogniser import Recogniser

_EMISSION_BYTES_A_SECOND = 25_000


def load_reader(
    folder: Path | None, units: Units, frame_shift: int
) -> Callable[[Iterable[tuple[Segment, np.ndarray]]], Hypotheses]:
    """From log-probabilities to words: through the folder's graph if it has one, else greedily."""
    from farfield.decode.ctc import ctc_reader

    if folder and (stored := open_folder(folder)).graph:
        return ctc_reader(units, frame_shift, (stored.lang, stored.graph), stored.search)
    return ctc_reader(units, frame_shift, None, DecodeSettings())


class CtcRecogniser(Recogniser):
    decoder: Decoder

    @property
    def decoders(self) -> tuple[Decoder, ...]:
        return tuple(dict.fromkeys([self.decoder, *get_args(Decoder)]))

    def without_decoding(self, *others: str) -> Self:
        """A copy for jobs that another choice of decoder, or of the `others` fields, must not redo."""
        defaults = type(self).model_fields
        return self.model_copy(update={name: defaults[name].default for name in ("decoder", *others)})

    def emitting_job(self, plan: Plan, row: SystemKey, part: Part, output: Path) -> Job:
        raise NotImplementedError

    def units_folder(self, plan: Plan, row: SystemKey) -> Path:
        """A checkpoint's units are first written down with its output."""
        return self._emissions(plan, row, row.dev)

    def _emissions(self, plan: Plan, row: SystemKey, part: Part) -> Path:
        job = self.emitting_job(
            plan, row, part, plan.part_folder(row.model, part, f".emissions.{part.set}.{part.name}")
        )
        return plan.add(job.needing(size=round(plan.seconds(part) * _EMISSION_BYTES_A_SECOND))).output

    def graph(self, plan: Plan, row: SystemKey) -> Path | None:
        if not row.uses_lm:
            return None
        lang, units = plan.lang(row.model.training).output, self.units_folder(plan, row)
        job = steps.MAKE_CTC_GRAPH(lang, units, out_dir=plan.model_folder(row.model, ".graph"))
        return plan.add(job.needing(only={units: (UNITS_FILE,)}, size=5 * 10**7)).output

    def decoding_job(self, plan: Plan, row: SystemKey) -> Job:
        k2 = plan.settings.k2 if row.decoder == "k2" else K2Settings()
        rescoring = k2.rescoring_lang(plan.settings.lang)
        return (steps.DECODE_K2 if row.decoder == "k2" and k2.device != "cpu" else steps.DECODE_CTC)(
            test_dir=self._emissions(plan, row, row.test),
            dev_dir=self._emissions(plan, row, row.dev) if row.uses_lm else None,
            lang_dir=plan.lang(row.model.training).output if row.uses_lm else None,
            graph_dir=self.graph(plan, row),
            decoder=row.decoder or self.decoder,
            settings=plan.settings.decode,
            k2=k2,
            rescoring_lang_dir=plan.lang(row.model.training, rescoring).output if rescoring else None,
            out_dir=plan.decode_folder(row),
        )

"""Completing a study with what training and decoding found, and writing its results."""

from contextlib import suppress
from functools import cache
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from farfield.corpus.manifests import read_segments
from farfield.corpus.summary import SUMMARY_VERSION
from farfield.decode.hypotheses import read_summary
from farfield.errors import InputError
from farfield.files import read_record
from farfield.jobs.outputs import read_stamp
from farfield.lang import folder as lang_folder
from farfield.score.history import record
from farfield.score.study import Study, System


class DevDecode(NamedTuple):
    manifest: Path
    decode: Path


class Origin(NamedTuple):
    """Where a system came from."""

    lang: Path | None
    model: Path | None  # None for one that the recipe did not train
    outputs: dict[str, list[str]]  # by stage, under the work folder
    on_dev: DevDecode | None = None  # of a swept system


class AmiClaim(NamedTuple):
    """A corpus that was given as AMI."""

    prepared: Path
    annotations: Path
    folder_name: str


def _checked(study: Study, claim: AmiClaim) -> Study:
    from farfield.score.ami_audio import doubt_about_ami

    if not (doubt := doubt_about_ami(claim.prepared, claim.annotations)):
        return study.model_copy(update={"real_ami": True})
    note = f"This corpus is not taken for AMI, so the paper's figures are left out: {doubt}."
    return study.model_copy(update={"corpus": claim.folder_name, "notes": [note, *study.notes]})


def _with_picks(systems: list[System]) -> list[System]:
    """In each sweep, the row with the fewest errors on dev is picked; of equal ones, the first."""
    best: dict[int, tuple[float, int]] = {}
    for index, point in enumerate(system.swept for system in systems):
        if point and point.dev_wer is not None:
            best[point.sweep] = min(best.get(point.sweep, (inf, index)), (point.dev_wer, index))
    picked = {index for _, index in best.values()}
    return [
        one.model_copy(update={"swept": one.swept.model_copy(update={"picked": index in picked})}) if one.swept else one
        for index, one in enumerate(systems)
    ]


def write_report(
    study: Study,
    origins: list[Origin],
    sets_summary: Path,
    work_dir: Path,
    shared_settings: dict[str, Any],
    out_dir: Path,
    claim: AmiClaim | None = None,
) -> None:
    from farfield.experiment.foreign_words import BY_REFERENCE
    from farfield.gmm.model import read_training_summary
    from farfield.score.history.scored import record_of
    from farfield.score.report.early import error_rate
    from farfield.score.report.results import write_results

    @cache
    def oov_rate(lang: Path, test: Path) -> float:
        return 100 * lang_folder.oov_rate(lang_folder.Lang.load(lang), read_segments(test))

    @cache
    def cpu_seconds(output: str) -> float:
        return float(read_stamp(work_dir / output).get("cpu_seconds", 0.0))

    def completed(system: System, origin: Origin) -> System:
        training = {}
        with suppress(InputError, KeyError):  # a user's recogniser leaves no summary
            training = read_training_summary(origin.model) if origin.model else {}
        decoding = read_summary(system.decode)
        update: dict[str, Any] = {
            "settings": {"training": training, "decoding": decoding} | system.settings,
            "seconds": {stage: sum(map(cpu_seconds, outputs)) for stage, outputs in origin.outputs.items()},
        }
        if placed := decoding.get(BY_REFERENCE):
            reason = f"the reference placed {placed:,} words that lie in several segments"
            update["oracle"] = "; ".join(filter(None, (system.oracle, reason)))
        if system.swept and origin.on_dev:
            dev_wer = error_rate(*origin.on_dev, study.scoring.conventions[0])
            update["swept"] = system.swept.model_copy(update={"dev_wer": dev_wer})
        if origin.lang:
            summary = read_record(origin.lang / lang_folder.SUMMARY, lang_folder.FORMAT_VERSION)
            update |= {"oov_rate": oov_rate(origin.lang, system.test), "perplexity": summary["dev_perplexity"]}
        return system.model_copy(update=update)

    sets = read_record(sets_summary, SUMMARY_VERSION)["sets"]
    notes = [f"{name}: {note}" for name, drawn in sets.items() for note in drawn["notes"]]
    systems = _with_picks(list(map(completed, study.systems, origins, strict=True)))
    study = study.model_copy(update={"systems": systems, "notes": notes})
    study = _checked(study, claim) if claim else study
    record_of(study, write_results(study, out_dir), shared_settings).save(out_dir / record.FILE_NAME)

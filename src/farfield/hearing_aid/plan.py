"""The study's jobs, and running the chosen stages of them."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.hearing_aid.evaluate import Listening
from farfield.hearing_aid.settings import BETTER, ROOM_SNRS, SRP, Geometry, StudySettings
from farfield.jobs.job import Job, Step, Unimported
from farfield.jobs.stages import Request, open_run
from farfield.localize.designs import CovarianceDesign, GccDesign
from farfield.scenes.measured import Environment, read_responses, response_files
from farfield.scenes.responses import BEHIND_THE_EAR
from farfield.scenes.speech import speech_files
from farfield.settings import Settings, find_conf, load_settings, parse_settings

if TYPE_CHECKING:
    import farfield.hearing_aid.evaluate
    import farfield.hearing_aid.prepare
    import farfield.hearing_aid.report
    import farfield.hearing_aid.train
    import farfield.scenes.speech
else:
    farfield = Unimported("farfield")

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SPEECH = Step.of(farfield.scenes.speech.prepare_speech, 1, "speech")
RESPONSES = Step.of(farfield.hearing_aid.prepare.prepare_responses, 1, "responses")
TRAIN = Step.of(farfield.hearing_aid.train.train_systems, 1, "paper", gpu=True)
TRAIN_BETTER = replace(TRAIN, stage="better")
TEST = Step.of(farfield.hearing_aid.evaluate.evaluate_networks, 1, "test")
TEST_SRP = Step.of(farfield.hearing_aid.evaluate.evaluate_srp, 1, "test")
REPORT = Step.of(farfield.hearing_aid.report.write_report, 1, "report")
_BYTES_A_MINUTE, _BYTES_A_NETWORK = 2 * 60 * 16_000, 4_000_000


class StudySources(Settings):
    """The options that say where speech and responses come from."""

    speech: Path | None = None
    responses: Path | None = None
    room: Path | None = None

    def completed(self, record: Path) -> StudySources:
        """An option that is left off keeps its earlier value, or leaving it off would replace all results."""
        earlier = (
            parse_settings(StudySources, read_record(record, FORMAT_VERSION), record)
            if record.exists()
            else StudySources()
        )
        kept = {name: path for name, path in earlier if path and not getattr(self, name)}
        for name, path in kept.items():
            log.info("Using --%s %s, as this work folder did before", name, path)
        return self.model_copy(update=kept)


def load_study(name_or_file: str) -> StudySettings:
    return load_settings(StudySettings, find_conf("study", name_or_file, "egs/hearing_aid/conf"))


def _usable_geometries(study: StudySettings, sources: StudySources) -> dict[str, Geometry]:
    """The geometries that the responses have the channels for. Faulty responses are found here, before any work."""
    channels = read_responses(sources.responses, "anechoic").num_channels if sources.responses else len(BEHIND_THE_EAR)
    if sources.room and (found := read_responses(sources.room, "office_I").num_channels) != channels:
        raise InputError(f"{sources.room}: has {found} channels, but the responses that are trained on have {channels}")
    usable = {name: geometry for name, geometry in study.geometries.items() if max(geometry.channels) < channels}
    if not usable:
        raise InputError(f"the responses have channels 0 to {channels - 1}, and every geometry needs a higher one")
    if left_out := [name for name in study.geometries if name not in usable]:
        log.warning("Leaving out %s, as the responses have only %d channels", ", ".join(left_out), channels)
    return usable


def _responses_job(source: Path | None, environment: Environment, output: Path) -> Job:
    files = tuple(response_files(source, environment)) if source else ()
    return RESPONSES(source, environment, out_dir=output).needing(reads=files, size=5_000_000)


def plan_study(study: StudySettings, sources: StudySources, work_dir: Path) -> Iterator[Job]:
    geometries = _usable_geometries(study, sources)
    speech, anechoic, room = (work_dir / "data" / name for name in ("speech", "responses", "room"))
    files = tuple(speech_files(sources.speech)) if sources.speech else ()
    size = round((study.speech.train + study.speech.dev + study.speech.test) * _BYTES_A_MINUTE)
    yield SPEECH(sources.speech, study.speech, out_dir=speech).needing(reads=files, size=size)
    yield _responses_job(sources.responses, "anechoic", anechoic)
    places = {"anechoic": (anechoic, study.test)}
    if sources.room:
        yield _responses_job(sources.room, "office_I", room)
        places["room"] = room, study.test.model_copy(update={"snrs": ROOM_SNRS})

    tests = []
    # The largest first, so that the small ones fill the cores at the end.
    for name, geometry in sorted(geometries.items(), key=lambda item: -len(item[1].pairs)):
        folder = work_dir / "exp" / name
        designs: dict[str, GccDesign | CovarianceDesign] = {net: geometry.design(on) for net, on in study.nets.items()}
        groups = [(TRAIN, "paper", designs, study.lessons)]
        for one in study.better:
            groups.append((TRAIN_BETTER, f"{BETTER}_{one.network.milliseconds}ms", {BETTER: one.network}, one.lessons))
        for step, group, designs, lessons in groups:
            training = step(speech, anechoic, geometry.channels, designs, lessons, out_dir=folder / group)
            yield training.needing(size=len(designs) * _BYTES_A_NETWORK)
        for place, (talker, trial) in places.items():
            listening, tested = Listening(speech, anechoic, talker, geometry.channels, trial), folder / f"test_{place}"
            jobs = [TEST(listening, folder / one, tuple(nets), out_dir=tested / one) for _, one, nets, _ in groups]
            jobs.append(TEST_SRP(listening, out_dir=tested / SRP))
            tests += [(place, name, job.output) for job in jobs]
            yield from jobs
    responses = {place: talker for place, (talker, _) in places.items()}
    yield REPORT(study, speech, responses, tests, out_dir=work_dir / "results")


def run_study(request: Request, given: StudySources) -> None:
    study = load_study(request.conf)
    with open_run(request, study.slurm, read_only=[path for _, path in given if path]) as run:
        record = run.work_dir / "sources.json"
        sources = given.completed(record)
        if study.measured and not (sources.speech and sources.responses):
            raise InputError(f"{request.conf} is a study of real speech and a real head; give --speech and --responses")
        jobs = [run.scheduler.add(job) for job in plan_study(study, sources, run.work_dir)]
        if not request.dry_run:
            write_record(record, FORMAT_VERSION, sources.model_dump(mode="json"))
        run.run_stages(lambda stage: (job for job in jobs if job.step.stage == stage))
        if REPORT.stage in request.chosen and not request.dry_run:
            print((run.work_dir / "results" / "RESULTS.md").read_text(encoding="utf-8"))

"""Planning the jobs that say who speaks when."""

import logging
from collections.abc import Callable
from pathlib import Path

from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.data import Data
from farfield.experiment.systems import Systems
from farfield.jobs.job import Bulk, Job
from farfield.recognisers.keys import Part, SystemKey
from farfield.recognisers.plan import planned_once

logger = logging.getLogger(__name__)


class TurnPlanner:
    def __init__(self, systems: Systems, data: Data, add: Callable[[Job], Job]) -> None:
        self._systems, self._data, self._add = systems, data, add

    @planned_once
    def given(self, group: str) -> Path:
        output = self._data.place(self._data.folder / "turns/given", group)
        job = steps.GIVEN_TURNS(self._data.segments_of(self._data.groups[group]), out_dir=output)
        return self._add(job.needing(reads=self._data.awaited)).output

    def _channels(self, frontend: str) -> tuple[int, ...] | None:
        """The diariser hears the microphones of the row's front-end, so that a row of one microphone has only one."""
        channels = sorted(self._systems.frontends[frontend].array_channels or ())
        return tuple(channels) if 0 < len(channels) < (self._data.source.array_size or 0) else None

    def _folder(self, channels: tuple[int, ...] | None) -> Path:
        ending = ".ch" + "+".join(str(channel + 1) for channel in channels) if channels else ""
        return self._data.folder / f"turns/estimated{ending}"

    def estimated(self, frontend: str, group: str) -> Path:
        return self._estimated(self._channels(frontend), group)

    @planned_once
    def _tested_meetings(self) -> set[str]:
        names = {row.set for row in self._systems.rows if row.turns == "estimated"}
        return {meeting for name in names for meeting in self._data.meetings_in(name, "test")}

    @planned_once
    def _estimated(self, channels: tuple[int, ...] | None, group: str) -> Path:
        data, method = self._data, self._systems.diarizer
        members = (data.meetings[name] for name in data.groups[group] if name in self._tested_meetings())
        job = steps.ESTIMATE_TURNS(
            method,
            [meeting.array for meeting in members if meeting.array],
            channels,
            array=None if channels else data.source.array,
            device=self._systems.experiment.device,
            out_dir=data.place(self._folder(channels), group),
        )
        return self._add(job.needing(reads=(*method.source_files(), *data.awaited), salt=method.describe())).output

    @planned_once
    def of_part(self, part: Part) -> Path:
        """The estimated turns of a part's meetings, in one folder."""
        folders = [self.estimated(part.frontend, group) for group in self._data.groups_in(part.set, part.name)]
        output = self._folder(self._channels(part.frontend)) / f"{part.set}.{part.name}"
        meetings = Bulk(self._data.meetings_in(part.set, part.name))
        return self._add(steps.GATHER_TURNS(folders, meetings, out_dir=output)).output

    def _unfit(self, row: SystemKey) -> str | None:
        """Why a row cannot be tested, as far as that can be known only once the sets are drawn."""
        data = self._data
        if not (data.is_known and (row.whole or row.trained_for)):
            return None
        if data.is_empty(row.set, "test"):
            return f"the corpus has no test meetings in {row.set}"
        tested, training = data.meetings_in(row.set, "test"), row.model.training
        if row.whole and sum(len(data.meetings[one].segments) for one in tested) > len(data.part(row.set, "test")):
            return f"'turns: estimated' needs whole meetings, and the test part of {row.set} has parts of them"
        learns = row.trained_for and (row.uses_lm or self._systems.models[row.model.name].needs().training)
        used = [(training, "train"), (row.dev.set, "dev")] if learns else []
        if shared := set(tested) & {meeting for pair in used for meeting in data.meetings_in(*pair)}:
            return f"the models of {row.trained_for} have learnt from {min(shared)}, a test meeting of {row.set}"
        return None

    @planned_once
    def leave_out_unfit(self) -> None:
        """So that an experiment such as the demo also runs on a corpus without such meetings."""
        reasons = {row: reason for row in self._systems.rows if (reason := self._unfit(row))}
        if reasons and len(reasons) == len(self._systems.rows):
            raise InputError(min(reasons.values()))
        for reason in sorted(set(reasons.values())):
            logger.warning("%s, so some rows are left out", reason)
        self._systems.rows = [row for row in self._systems.rows if row not in reasons]

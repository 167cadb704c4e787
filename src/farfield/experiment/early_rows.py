"""A table that grows on the terminal during a run, so that the first rows do not wait for the last."""

from collections import defaultdict
from collections.abc import Callable

from farfield.experiment.planner import Planner
from farfield.experiment.study import study_of
from farfield.jobs.job import Job


class EarlyRows:
    """Shows a front-end's rows when the last of them is decoded, unless the final table is all that is left."""

    def __init__(self, planner: Planner, say: Callable[[str], None]) -> None:
        self._planner, self._say, self._shown = planner, say, False
        self._waiting: dict[str, dict[Job, None]] = defaultdict(dict)  # by front-end, in the order of the rows
        for row in planner.systems.rows:
            self._waiting[row.frontend][planner.words(row)] = None
        self._frontend_of = {job: name for name, jobs in self._waiting.items() for job in jobs}
        self._changed: set[str] = set()

    @property
    def jobs(self) -> list[Job]:
        """Those that give the rows' words, one front-end after another."""
        return list(self._frontend_of)

    def settled(self, job: Job, ran: bool) -> None:
        if (frontend := self._frontend_of.pop(job, None)) is None:
            return
        del self._waiting[frontend][job]
        if ran:
            self._changed.add(frontend)
        if frontend in self._changed and not self._waiting[frontend] and self._frontend_of:
            self._show(frontend)

    def _show(self, frontend: str) -> None:
        from farfield.score.report.early import early_lines

        study = study_of(self._planner, command="")
        # Estimated classes come later, and change no total.
        manifests = {row.set: self._planner.manifest(row.test) for row in self._planner.systems.rows if not row.whole}
        heading, lines = early_lines(study, frontend, manifests)
        for line in lines if self._shown or not lines else [*heading, *lines]:
            self._say(line)
        self._shown |= bool(lines)

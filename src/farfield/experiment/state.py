"""What a work folder remembers of earlier command lines."""

import logging
from collections.abc import Iterable
from pathlib import Path

from farfield.jobs.spare_records import read_with_spare, write_with_spare
from farfield.settings import Settings, parse_settings

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
FILE_NAME = "state.json"


def row_name(given: str) -> str:
    """What tells apart the front-ends or models that the command line adds."""
    return Path(given).stem if given.lower().endswith((".yaml", ".yml")) else Path(given).name


class Sources(Settings):
    """The corpus options."""

    corpus: Path | None = None
    annotations: Path | None = None
    speech: Path | None = None
    responses: Path | None = None

    def options(self) -> list[str]:
        return [word for name, path in self if path for word in (f"--{name}", str(path))]


class State(Settings):
    sources: Sources = Sources()
    added_frontends: tuple[str, ...] = ()  # names, or absolute paths of files
    added_models: tuple[str, ...] = ()  # likewise, or as `--model` gave them

    @classmethod
    def load(cls, work_dir: Path) -> State:
        path = work_dir / FILE_NAME
        return parse_settings(cls, read_with_spare(path, FORMAT_VERSION), path)

    def save(self, work_dir: Path) -> None:
        write_with_spare(work_dir / FILE_NAME, FORMAT_VERSION, self.model_dump(mode="json"))

    def options(self) -> list[str]:
        """Those that give another work folder the same rows."""
        added = {"--frontend": self.added_frontends, "--model": self.added_models}
        return [
            *self.sources.options(),
            *(word for key, names in added.items() for one in names for word in (key, one)),
        ]

    def with_sources(self, given: Sources) -> State:
        """Without corpus options the earlier ones hold, or leaving them off would replace all results."""
        if given.options():
            return self.model_copy(update={"sources": given})
        if self.sources.options():
            logger.info("Using %s, as this work folder did before", " ".join(self.sources.options()))
        return self

    def with_added(self, frontends: Iterable[str], models: Iterable[str]) -> State:
        """One that has the name of an earlier one takes its place."""

        def merged(earlier: Iterable[str], added: Iterable[str]) -> tuple[str, ...]:
            by_name = {row_name(one): one for one in (*earlier, *added)}
            return tuple(by_name[name] for name in sorted(by_name))

        return State(
            sources=self.sources,
            added_frontends=merged(self.added_frontends, frontends),
            added_models=merged(self.added_models, models),
        )

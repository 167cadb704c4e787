"""A unit of work: one library call that fills one output folder."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

import xxhash
from pydantic import BaseModel


class Unimported:
    """Stands for a package, so that a planner can name its functions without importing them, and torch with them."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.__module__, _, self.__name__ = path.rpartition(".")

    def __getattr__(self, name: str) -> Unimported:
        return Unimported(f"{self._path}.{name}")


@dataclass(frozen=True)
class Step[**Parameters]:
    """A kind of job. Raise `version` whenever the function's results change, so that old outputs are redone."""

    function: str  # "module:name"
    version: int
    stage: str
    gpu: bool = False  # uses a GPU where there is one

    @staticmethod
    def of[**Taken](function: Callable[Taken, Any], version: int, stage: str, gpu: bool = False) -> Step[Taken]:
        return Step(f"{function.__module__}:{function.__name__}", version, stage, gpu)

    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Job:
        """The job that makes this call, whose output is the keyword `out_dir`."""
        return Job(self, cast(Path, keywords.pop("out_dir")), arguments, keywords=keywords)


class Bulk(list[Any]):
    """A long argument without paths, such as a meeting's segments. It is hashed once for all the jobs that take it."""

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(repr(self).encode())


class JobNeeds(TypedDict, total=False):
    reads: tuple[Path, ...]
    only: Mapping[Path, tuple[str, ...]]
    salt: Any
    size: int
    gpus: int


@dataclass(frozen=True, eq=False)
class Job:
    """Every path among the arguments is an input, and the job waits for any other job that makes it."""

    step: Step[...]
    output: Path
    arguments: tuple[Any, ...]
    reads: tuple[Path, ...] = ()  # inputs that the arguments do not name
    only: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)  # folders of which only these files matter
    salt: Any = None  # anything else that the result depends on
    size: int = 0  # estimated bytes of output
    keywords: Mapping[str, Any] = field(default_factory=dict)
    gpus: int = 1  # that it takes at once, if its step uses any

    def needing(self, **needs: Unpack[JobNeeds]) -> Job:
        return dataclasses.replace(self, **needs)

    def on_gpu(self, wanted: bool) -> Job:
        return dataclasses.replace(self, step=dataclasses.replace(self.step, gpu=wanted))

    @cached_property
    def inputs(self) -> list[Path]:
        found: list[Path] = list(self.reads)
        self.described(found.append)
        narrowed = (path.absolute() / name for path in found for name in self.only.get(path, [""]))
        return list(dict.fromkeys(narrowed))

    def described(self, describe_path: Callable[[Path], Any]) -> Any:
        """The call as plain JSON values."""

        def plain(value: Any) -> Any:
            if isinstance(value, str | int | float | None):
                return value
            if isinstance(value, Path):
                return describe_path(value)
            if isinstance(value, Bulk):
                return value.digest
            if isinstance(value, BaseModel):
                return plain(value.model_dump())
            if dataclasses.is_dataclass(value):
                return [plain(getattr(value, one.name)) for one in dataclasses.fields(value)]
            if isinstance(value, Mapping):
                return {str(key): plain(item) for key, item in value.items()}
            return [plain(item) for item in value]

        return [
            self.step.function,
            self.step.version,
            plain([*self.arguments, *self.keywords.items()]),
            plain(self.salt),
        ]


def makers(job: Job, by_output: Mapping[Path, Job]) -> Iterator[Job]:
    """The jobs whose outputs hold this one's inputs."""
    seen: set[Path] = set()  # many inputs share few folders
    for place in job.inputs:
        while place not in seen and place not in by_output:
            seen.add(place)
            place = place.parent
        if place in by_output:
            yield by_output[place]

"""A trained model's folder, which holds in `runtime/` all that is needed beside its weights to use it.

That is `recogniser.json` (the kind and its settings, the front-end, the search with its tuned weights) and, for a model
that uses the language model, the lexicon and the graph.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from farfield.decode.hypotheses import read_summary
from farfield.decode.settings import DecodeSettings
from farfield.files import read_record, write_record
from farfield.frontend.chain import Frontend
from farfield.jobs.outputs import RUNTIME, refuse_damaged
from farfield.lang.folder import LEXICON, SYMBOLS
from farfield.settings import parse_settings

FORMAT_VERSION = 1
_RECORD = "recogniser.json"


class ModelFolder(NamedTuple):
    path: Path
    recogniser: dict[str, Any]  # as in its file in conf/model
    streams: int  # on which it was trained
    frontend: dict[str, Any] | str | None  # its settings, or its name in conf/frontend
    lang: Path
    graph: Path | None  # without one, a CTC model decodes greedily and an HMM makes its own
    search: DecodeSettings
    dev: Path | None = None  # the features to tune on, if `search` has no weights


def with_tuned_weights(search: DecodeSettings, decode_dir: Path) -> DecodeSettings:
    summary = read_summary(decode_dir)
    return search.model_copy(update={name: summary.get(name) for name in ("lm_weight", "insertion_penalty")})


def _share(source: Path, target: Path) -> None:
    """A hard link takes no disk, and is a file like any other to whatever copies the folder."""
    try:
        target.hardlink_to(source)
    except OSError:  # not every file system has them
        shutil.copyfile(source, target)


def write_runtime(
    recogniser: dict[str, Any],
    frontend: Frontend,
    lang_and_graph: Sequence[Path],
    search: DecodeSettings,
    decode_dir: Path | None,
    out_dir: Path,
) -> None:
    """`decode_dir` has the tuned weights, unless `search` has them. A model without a graph has neither."""
    if lang_and_graph:
        lang, graph = lang_and_graph
        for source in (lang / LEXICON, lang / SYMBOLS, *graph.glob("[!.]*")):
            _share(source, out_dir / source.name)
    content = {
        "recogniser": recogniser,
        "frontend": frontend.model_dump(mode="json"),
        "streams": frontend.streams,
        "has_graph": bool(lang_and_graph),
        "search": (with_tuned_weights(search, decode_dir) if decode_dir else search).model_dump(),
    }
    write_record(out_dir / _RECORD, FORMAT_VERSION, content)


def is_model_folder(path: Path) -> bool:
    return (path / RUNTIME).is_dir() or (path / "model.json").is_file()


def open_folder(path: Path | None) -> ModelFolder:
    from farfield.recognisers.in_place import found_around

    assert path, "a model that is trained has a folder"
    if not (runtime := path / RUNTIME).is_dir():
        return found_around(path)
    refuse_damaged(runtime)
    record = read_record(runtime / _RECORD, FORMAT_VERSION)
    graph, search = runtime if record["has_graph"] else None, parse_settings(DecodeSettings, record["search"], runtime)
    return ModelFolder(path, record["recogniser"], record["streams"], record["frontend"], runtime, graph, search)

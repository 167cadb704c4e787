"""Finding what a model needs around it in its work folder."""

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from farfield.decode.hypotheses import read_summary
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.files import read_record
from farfield.lang.folder import Lang

LAYOUT = "WORK/exp/FRONTEND/FEATURES/SET.NORM/MODEL"


class ModelFolder(NamedTuple):
    path: Path
    recogniser: dict[str, Any]  # as in its file in conf/model
    streams: int  # on which it was trained
    frontend: str | None
    lang: Path
    graph: Path | None  # without one, a CTC model decodes greedily and an HMM makes its own
    search: DecodeSettings
    dev: Path | None = None  # the features to tune on, if `search` has no weights


def _tuned(decodes: Iterable[Path]) -> DecodeSettings | None:
    for decode in decodes:
        if "lm_weight" in (summary := read_summary(decode.parent)):
            return DecodeSettings(lm_weight=summary["lm_weight"], insertion_penalty=summary["insertion_penalty"])
    return None


def found_around(path: Path) -> ModelFolder:
    from farfield.decode.graph import fits  # these import numba, which planning does without
    from farfield.gmm.model import FORMAT_VERSION, Model

    path, record = path.resolve(), read_record(path / "model.json", FORMAT_VERSION, oldest=1)
    method = "monophones" if "pipeline" in record else record.get("method")  # any GMM decodes alike
    if method not in ("monophones", "hybrid", "conformer", "pretrained"):
        raise InputError(f"{path}: its model.json does not describe a speech recogniser")
    streams = (record.get("shape") or record.get("pipeline") or {"streams": 1})["streams"]
    settings = record.get("settings", {"method": method})
    found = ModelFolder(path, settings, streams, None, path, None, DecodeSettings())
    is_ctc, above = method in ("conformer", "pretrained"), path.parents
    training = path.parent.name.partition(".")[0]
    if not (len(above) > 4 and above[3].name == "exp" and (lang := above[4] / "data/lang" / training).is_dir()):
        if is_ctc:
            return found
        raise InputError(f"{path}: needs WORK/data/lang; name the model where it lies, as {LAYOUT}")

    name, inputs, frontend = glob.escape(path.name), glob.escape("/".join(path.parts[-3:-1])), above[2].name
    borrowed = above[3].glob(f"*/{inputs}/{name}.of_{frontend}.decode.*/decode.json")
    search = _tuned([*sorted(path.parent.glob(f"{name}.decode.*/decode.json")), *sorted(borrowed)])
    found, own = found._replace(frontend=frontend, lang=lang), path.with_name(f"{path.name}.graph")
    if is_ctc:
        return found._replace(graph=own, search=search) if search and own.is_dir() else found

    if not (dev := min(above[1].glob("*.dev"), default=None)) and not search:
        raise InputError(f"{path}: its language model weight is not tuned yet; run the recipe's stage 8")
    gmm = Model.load(path / "gmm" if method == "hybrid" else path, words := Lang.load(lang))
    # A model that keeps another's tree has only that one's graph.
    graphs = [own, *sorted(above[3].glob(f"*/*/{glob.escape(training)}.*/*.graph"))]
    graph = next((one for one in graphs if fits(one, gmm, words)), None)
    return found._replace(graph=graph, search=search or found.search, dev=None if search else dev)

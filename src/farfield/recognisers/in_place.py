"""Models without `runtime/`: those of 0.3.0, and those never decoded. What they need lies around them."""

import glob
from pathlib import Path

from farfield.decode.graph import fits
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.files import read_record
from farfield.frontend.chain import load_frontend
from farfield.gmm.model import FORMAT_VERSION, Model
from farfield.jobs.outputs import RUNTIME, atomic_dir
from farfield.lang.folder import Lang
from farfield.recognisers.folder import ModelFolder, with_tuned_weights, write_runtime


def found_around(path: Path) -> ModelFolder:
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
        raise InputError(
            f"{path}: has no {RUNTIME}/ with its lexicon and graph, and lies in no work folder. Before it is copied, "
            "let the recipe decode it, or for a model of 0.3.0 run steps/complete_model.py on it"
        )

    name, inputs, frontend = glob.escape(path.name), glob.escape("/".join(path.parts[-3:-1])), above[2].name
    borrowed = above[3].glob(f"*/{inputs}/{name}.of_{frontend}.decode.*/decode.json")
    decodes = [*sorted(path.parent.glob(f"{name}.decode.*/decode.json")), *sorted(borrowed)]
    searches = (with_tuned_weights(found.search, summary.parent) for summary in decodes)
    search = next((one for one in searches if one.lm_weight), None)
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


def complete(path: Path) -> None:
    """Make a folder whole where it lies."""
    found = found_around(path)
    if found.dev or (found.search.lm_weight and not found.graph) or not isinstance(found.frontend, str):
        raise InputError(f"{path}: only a model that has been decoded, and lies in its work folder, can be completed")
    lang_and_graph, frontend = (found.lang, found.graph) if found.graph else (), load_frontend(found.frontend)
    with atomic_dir(path / RUNTIME) as temporary:
        write_runtime(found.recogniser, frontend, lang_and_graph, found.search, None, temporary)

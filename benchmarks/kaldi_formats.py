"""Farfield's features and models in Kaldi's formats, so that Kaldi's decoders can be given exactly the same."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from farfield.corpus.manifests import Segment
from farfield.features.pipeline import Pipeline
from farfield.features.store import FeatureSet
from farfield.gmm.model import Model
from farfield.gmm.tree import STATES
from farfield.lang.phone_graph import BEGIN, END, INSIDE, POSITIONS, SILENCE, SINGLE

_POSITIONS = {"B": BEGIN, "I": INSIDE, "E": END, "S": SINGLE, "": SINGLE}
_MATRIX = struct.Struct("<5sbibi")  # a mark, then rows and columns, each after its size in bytes


def final_features(features: FeatureSet, pipeline: Pipeline) -> Iterator[tuple[Segment, np.ndarray]]:
    """Each segment's frames as a model sees them."""
    for batch in features.batches():
        frames = features.frames(batch, pipeline)
        yield from zip(batch.segments, batch.split(frames), strict=True)


def write_archive(path: Path, matrices: Iterator[tuple[str, np.ndarray]]) -> None:
    with path.open("wb") as file:
        for name, matrix in matrices:
            file.write(f"{name} ".encode() + _MATRIX.pack(b"\0BFM ", 4, len(matrix), 4, matrix.shape[1]))
            file.write(np.ascontiguousarray(matrix, "<f4").data)


def read_archive(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    content, at = path.read_bytes(), 0
    while at < len(content):
        header = content.index(b" ", at) + 1
        _, _, rows, _, columns = _MATRIX.unpack_from(content, header)
        matrix = np.frombuffer(content, "<f4", rows * columns, header + _MATRIX.size)
        yield content[at : header - 1].decode(), matrix.reshape(rows, columns)
        at = header + _MATRIX.size + matrix.nbytes


def _list(values) -> str:
    return f"[ {' '.join(map(str, values))} ]"


def _questions(pdfs: np.ndarray, keys: tuple[int, ...], numbers: Mapping[int, list[int]]) -> str:
    """An event map for a table of pdfs, with an axis for each neighbour in `keys`.

    Whatever is not asked for is treated as silence is, and so is the edge of an utterance.
    """
    if not keys:
        return f"CE {pdfs}"
    alike = defaultdict(list)
    for phone, row in enumerate(pdfs):
        alike[row.tobytes()].append(phone)
    text = _questions(pdfs[SILENCE], keys[1:], numbers)
    for phones in alike.values():
        if SILENCE not in phones:
            asked = _list(sorted(number for phone in phones for number in numbers[phone]))
            text = f"SE {keys[0]} {asked} {{ {_questions(pdfs[phones[0]], keys[1:], numbers)} {text} }}"
    return text


def write_model(model: Model, symbols: Mapping[str, int], folder: Path) -> None:
    """Write `tree` and `final.txt`, the model as text. `symbols` are the phones of utils/prepare_lang.sh."""
    marked, numbers = {}, defaultdict(list)  # Kaldi's number to our marked phone, and our phone to Kaldi's numbers
    for symbol, number in symbols.items():
        name, _, position = symbol.partition("_")
        if name in model.phones:
            marked[number] = POSITIONS * model.phones.index(name) + _POSITIONS[position]
            numbers[model.phones.index(name)].append(number)

    tables = {number: model.tree[:, phone].transpose(2, 0, 1) for number, phone in sorted(marked.items())}
    by_state = (" ".join(_questions(pdfs, (0, 2), numbers) for pdfs in table) for table in tables.values())
    by_phone = " ".join(f"TE -1 {STATES} ( {text} )" for text in by_state)
    tree = f"ContextDependency 3 1 ToPdf TE 1 {len(tables) + 1} ( NULL {by_phone} ) EndContextDependency\n"
    (folder / "tree").write_text(tree)

    mixtures = model.mixtures
    triples = [
        (n, state, pdf) for n, table in tables.items() for state in range(STATES) for pdf in np.unique(table[state])
    ]
    lines = [
        f"<TransitionModel> <Topology> <TopologyEntry> <ForPhones> {' '.join(map(str, tables))} </ForPhones>",
        *(f"<State> {s} <PdfClass> {s} <Transition> {s} 0.5 <Transition> {s + 1} 0.5 </State>" for s in range(STATES)),
        f"<State> {STATES} </State> </TopologyEntry> </Topology> <Triples> {len(triples)}",
        *(" ".join(map(str, triple)) for triple in triples),
        f"</Triples> <LogProbs> {_list([0, *mixtures.transitions[[pdf for *_, pdf in triples]].ravel()])} </LogProbs>",
        f"</TransitionModel> <DIMENSION> {mixtures.dimension} <NUMPDFS> {mixtures.pdfs}",
    ]
    for own in np.split(np.arange(len(mixtures.weights)), mixtures.first[1:-1]):
        precisions = 1 / mixtures.variances[own]
        lines.append(f"<DiagGMM> <WEIGHTS> {_list(mixtures.weights[own])}")
        for tag, matrix in ("MEANS_INVVARS", mixtures.means[own] * precisions), ("INV_VARS", precisions):
            lines += [f"<{tag}> [", *(" ".join(map(str, row)) for row in matrix.tolist()), "]"]
        lines.append("</DiagGMM>")
    (folder / "final.txt").write_text("\n".join(lines) + "\n")

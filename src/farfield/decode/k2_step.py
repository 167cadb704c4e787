"""The program that runs under $K2_PYTHON. It imports only k2, torch and numpy, and must stay valid Python 3.9.

Usage: k2_step.py DEVICE [FOLDER]. Without a folder it only checks that k2 works on the device. With one, it loads
`graph.npz` from it, and for each JSON request on its input turns `batch.npz` into `lattices.npz` and answers a line.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

import numpy as np
import torch

# PyPI's k2 links to libpython, which conda's Python keeps outside the loader's path.
for library in Path(sys.base_prefix, "lib").glob(f"libpython3.{sys.version_info.minor}.so.1.0"):
    ctypes.CDLL(str(library))

import k2  # noqa: E402

MIN_ACTIVE = 30


def has_gpu() -> bool:
    """By trial, as `is_available` is also true of a card that this torch has no kernels for."""
    try:
        return bool(k2.with_cuda and torch.cuda.is_available() and torch.ones(1, device="cuda").add(1).item())
    except RuntimeError:
        return False


def choose_device(name: str) -> torch.device:
    usable = name != "cpu" and has_gpu()
    if name == "cuda" and not usable:
        sys.exit("device: cuda needs a GPU, and a k2 and a torch that are built with CUDA for it")
    return torch.device("cuda", 0) if usable else torch.device("cpu")


def load_graph(path: Path, device: torch.device) -> k2.Fsa:
    with np.load(path) as stored:
        graph = k2.Fsa(torch.from_numpy(stored["arcs"]))
        graph.word, graph.cost = torch.from_numpy(stored["word"]), torch.from_numpy(stored["cost"])
    return k2.arc_sort(k2.create_fsa_vec([graph]).to(device))


def decode_batch(graph: k2.Fsa, folder: Path, penalty: float, beam: float, lattice_beam: float, active: int) -> None:
    with np.load(folder / "batch.npz") as batch:
        scores, lengths = torch.from_numpy(batch["scores"]).to(graph.device), batch["lengths"]
    # The segments lie end to end in one sequence, so none is padded.
    segments = np.column_stack([np.zeros_like(lengths), np.cumsum(lengths) - lengths, lengths]).astype(np.int32)
    dense = k2.DenseFsaVec(scores[None], torch.from_numpy(segments))
    graph.scores = -graph.cost - penalty * (graph.word != 0)
    lattices = k2.intersect_dense_pruned(graph, dense, beam, lattice_beam, min(MIN_ACTIVE, active - 1), active).to(
        "cpu"
    )
    np.savez(
        folder / "lattices.npz",
        bounds=lattices.arcs.row_splits(2)[lattices.arcs.row_splits(1).long()].numpy(),
        arcs=lattices.arcs.values()[:, :3].numpy(),
        score=lattices.scores.numpy(),
        word=lattices.word.numpy(),
        cost=lattices.cost.numpy(),
    )


def serve(folder: Path, device: torch.device) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # k2 logs to the standard output
    graph = load_graph(folder / "graph.npz", device)
    for line in sys.stdin:
        decode_batch(graph, folder, **json.loads(line))
        print("done", file=answers, flush=True)


if __name__ == "__main__":
    chosen = choose_device(sys.argv[1])
    if sys.argv[2:]:
        serve(Path(sys.argv[2]), chosen)

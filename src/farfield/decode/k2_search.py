"""Lattices from k2. A k2 build fits one torch build only, so it runs in a Python of its own: see `k2_step.py`."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from farfield.decode.ctc_graph import arcs_from
from farfield.decode.k2_lattice import Lattice
from farfield.decode.k2_settings import K2Settings
from farfield.decode.search import Weights
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.gmm.state_graph import END, StateGraph

# Takes each segment's scores, [frames, units].
LatticeSearch = Callable[[Sequence[np.ndarray], Weights], list[Lattice]]

_FINAL = -1  # k2's label for the arcs into its one final state
_UNFINISHED = 500.0  # the cost of stopping in mid-sentence: such a path wins only where none ends
_ADVICE = """\
A k2 build works with exactly one build of torch. Either install the k2 wheel that names your torch's version from
https://k2-fsa.github.io/k2/cpu.html (or cuda.html), or keep k2 in an environment of its own, such as Python 3.9 with
  pip install k2==1.23.4 torch==1.13.1 'numpy<2'
and set K2_PYTHON to that environment's python. 'decoder: hlg' searches the same graph without k2."""


def _command(settings: K2Settings) -> list[str]:
    python = os.environ.get("K2_PYTHON") or sys.executable
    return [str(Path(python).expanduser()), str(Path(__file__).with_name("k2_step.py")), settings.device]


def check_k2(settings: K2Settings) -> None:
    """Refuse, with advice, if k2 does not load under $K2_PYTHON or lacks the device."""
    command = _command(settings)
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise InputError(f"K2_PYTHON is {command[0]}: {error.strerror}\n{_ADVICE}") from None
    if result.returncode:
        cause = [line for line in result.stderr.splitlines() if not line.startswith((" ", "Traceback"))]
        raise InputError("\n".join([f"'decoder: k2' cannot run under {command[0]}:", *cause[-2:], _ADVICE]))


def _closure(graph: StateGraph, source: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Every way from a node through junctions alone, the empty one too: each node's first way; ends, costs, words."""
    nodes, silent = np.arange(len(graph.pdf), dtype=np.int32), graph.arcs["pdf"] < 0
    first, arcs = np.searchsorted(source[silent], np.arange(len(graph.first))), graph.arcs[silent]
    ways = [(nodes, nodes, np.zeros(len(nodes), np.float32), np.zeros_like(nodes))]
    while len(ways[-1][0]):
        origin, end, cost, word = ways[-1]
        way, arc = arcs_from(first, end)
        ways.append((origin[way], arcs["target"][arc], cost[way] + arcs["cost"][arc], word[way] + arcs["word"][arc]))
    origin, end, cost, word = map(np.concatenate, zip(*ways, strict=True))
    order = np.argsort(origin, kind="stable")
    return np.searchsorted(origin[order], np.arange(len(graph.first))), end[order], cost[order], word[order]


def _write_graph(graph: StateGraph, path: Path) -> None:
    """Store HLG as k2 needs it: every arc reads a frame, state 0 starts and the last one ends.

    An arc is joined with each way through the junctions that follow it. Joining it with those before it would copy
    the whole vocabulary to every state that backs off. Each word is known by its last unit, so no arc gets two.
    """
    nodes = len(graph.pdf)
    source = np.repeat(np.arange(nodes, dtype=np.int32), np.diff(graph.first))
    first, way_end, way_cost, way_word = _closure(graph, source)
    opening = slice(first[graph.starts[0]], first[graph.starts[0] + 1])
    way, arc = arcs_from(graph.first, way_end[opening])
    starting = graph.arcs[arc]
    starting["cost"] += way_cost[opening][way]
    emitting = np.flatnonzero(graph.pdf >= 0).astype(np.int32)
    loops = np.zeros(len(emitting), graph.arcs.dtype)
    loops["target"], loops["pdf"] = emitting, graph.pdf[emitting]
    # Node n is state n + 1.
    source = np.concatenate([np.zeros(len(starting), np.int32), source + 1, emitting + 1])
    arcs = np.concatenate([starting, graph.arcs, loops])
    source, arcs = source[arcs["pdf"] >= 0], arcs[arcs["pdf"] >= 0]

    arc, way = arcs_from(first, arcs["target"])
    stops = np.arange(nodes, dtype=np.int32)
    source = np.concatenate([source[arc], stops + 1])
    order = np.argsort(source, kind="stable")

    def column(joined: np.ndarray, stopping: np.ndarray | int) -> np.ndarray:
        return np.concatenate([joined, np.broadcast_to(stopping, len(stops))], dtype=joined.dtype)[order]

    table = np.zeros((len(source), 4), np.int32)  # the last column is for the scores, which each request sets
    table[:, 0] = source[order]
    table[:, 1] = column(way_end[way] + 1, nodes + 1)
    table[:, 2] = column(arcs["pdf"][arc], _FINAL)
    cost = column(arcs["cost"][arc] + way_cost[way], _UNFINISHED * (stops != END))
    np.savez(path, arcs=table, cost=cost, word=column(arcs["word"][arc] + way_word[way], 0))


def _read_lattices(path: Path, weights: Weights) -> list[Lattice]:
    with np.load(path) as stored:
        source, target, unit = np.ascontiguousarray(stored["arcs"].T)
        word, cost, final = stored["word"], stored["cost"], unit == _FINAL
        acoustic = -(stored["score"] + cost + weights.insertion_penalty * (word != 0)) * weights.lm_weight
        columns = source, target, unit, word, np.where(final, np.float32(0), cost), acoustic.astype(np.float32)
        return [Lattice(*(one[begin:end] for one in columns)) for begin, end in pairwise(stored["bounds"])]


@contextmanager
def k2_search(graph: StateGraph, settings: DecodeSettings, k2: K2Settings) -> Iterator[LatticeSearch]:
    """Start k2 once, for any number of batches and weights."""
    with tempfile.TemporaryDirectory(prefix="farfield-k2-") as name:
        folder = Path(name)
        _write_graph(graph, folder / "graph.npz")
        try:
            step = subprocess.Popen([*_command(k2), name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        except OSError:
            check_k2(k2)
            raise

        def search(segments: Sequence[np.ndarray], weights: Weights) -> list[Lattice]:
            assert step.stdin and step.stdout
            scores = np.concatenate(segments) / np.float32(weights.lm_weight)
            np.savez(folder / "batch.npz", scores=scores, lengths=list(map(len, segments)))
            limits = {"beam": settings.beam, "lattice_beam": k2.lattice_beam, "active": settings.max_active}
            with suppress(BrokenPipeError):
                step.stdin.write(json.dumps({"penalty": weights.insertion_penalty, **limits}).encode() + b"\n")
            if b"done\n" not in iter(step.stdout.readline, b""):
                check_k2(k2)
                raise InputError(
                    f"k2 stopped with status {step.wait()}; if it ran out of memory, lower k2's 'batch_frames'"
                )
            return _read_lattices(folder / "lattices.npz", weights)

        with step:
            yield search

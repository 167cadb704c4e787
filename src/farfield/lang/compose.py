"""Composing the lexicon (L) with the language model (G) into a `PhoneGraph`."""

import math
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import kaldifst
import numpy as np

from farfield.lang.arpa import read_arpa
from farfield.lang.folder import ARPA, Lang
from farfield.lang.ngram import ABSENT, START, STOP, Ids, NgramModel
from farfield.lang.phone_graph import EPSILON, POSITIONS, SILENCE, PhoneGraph, mark_positions
from farfield.lang.usage import EDGE, Phones, Usage

SILENCE_PROBABILITY = 0.5
_START, _BETWEEN, _PAUSE, _AFTER_PAUSE, _FIXED_STATES = range(5)
_SILENCE_ARC = f"{mark_positions([SILENCE])[0] + 1} 0"
_FREE = {_BETWEEN: 0.0}

# OpenFst's records in a file of type "const", which ends with all states and then all arcs.
_STATE = np.dtype([("final", "f4"), ("first", "i4"), ("arcs", "i4"), ("epsilons", "i4", 2)])
_ARC = np.dtype([("input", "i4"), ("output", "i4"), ("cost", "f4"), ("target", "i4")])


class _Entry(NamedTuple):
    word: int
    labels: Sequence[int]
    entrances: Mapping[int, float]  # the states that it may start from, and their costs
    exits: Mapping[int, float]


def _lexicon_fst(entries: Sequence[_Entry], frame: list[str], backoff_input: int) -> kaldifst.StdVectorFst:
    """The lexicon's transducer. `frame` has all arcs but the entries'.

    Inputs are labels plus one, then the back-off symbol, then symbols that tell apart the entries which are equal to
    another or begin it.
    """
    sharing = Counter(tuple(entry.labels) for entry in entries)
    ambiguous = {one for one, after in pairwise(sorted(sharing)) if after[: len(one)] == one}
    ambiguous |= {labels for labels, count in sharing.items() if count > 1}
    seen: Counter[tuple[int, ...]] = Counter()
    lines, states = list(frame), _FIXED_STATES
    for word, labels, entrances, exits in entries:
        inputs = [label + 1 for label in labels]
        if (key := tuple(labels)) in ambiguous:
            seen[key] += 1
            inputs.append(backoff_input + seen[key])
        outputs = [word] + [0] * (len(inputs) - 1)
        path = [entrances, *({state: 0.0} for state in range(states, states + len(inputs) - 1)), exits]
        states += len(inputs) - 1
        lines += [
            f"{here} {there} {inputs[i]} {outputs[i]} {leaving + arriving}"
            for i, (sources, targets) in enumerate(pairwise(path))
            for here, leaving in sources.items()
            for there, arriving in targets.items()
        ]
    fst = kaldifst.compile("\n".join(lines))
    kaldifst.arcsort(fst, sort_type="olabel")
    return fst


def _grammar_fst(model: NgramModel, symbol: Ids, backoff_symbol: int) -> kaldifst.StdVectorFst:
    """A state for each history that something is listed after. Words whose `symbol` is 0 get no arc."""
    fst = kaldifst.StdVectorFst()
    # For each level below the current one: the state that each n-gram leads to, and the back-off cost on the way.
    reached = [(np.array([fst.add_state()]), np.zeros(1))]
    for n, level in enumerate(model.levels):
        history, word = np.divmod(level.keys, model.size)
        grams = model.grams(n)
        shorter, shorter_cost = np.zeros(len(word), np.int64), np.zeros(len(word))
        for length in range(1, n + 1):
            index = model.find(grams[:, -length:])
            shorter[index != ABSENT], shorter_cost[index != ABSENT] = (
                values[index[index != ABSENT]] for values in reached[length]
            )
        target, on_the_way = shorter.copy(), shorter_cost
        if n + 1 < model.order:
            on_the_way = shorter_cost - np.log(np.maximum(level.backoff, 1e-99))
            for i in np.unique(model.levels[n + 1].keys // model.size).tolist():
                target[i] = state = fst.add_state()
                fst.add_arc(state, kaldifst.StdArc(backoff_symbol, 0, on_the_way[i], shorter[i]))
                on_the_way[i] = 0.0
        reached.append((target, on_the_way))

        source, cost = reached[n][0][history], -np.log(np.maximum(level.probability, 1e-99))
        for state, final in zip(source[word == STOP].tolist(), cost[word == STOP].tolist(), strict=True):
            fst.set_final(state, final)
        arcs = (values[symbol[word] > 0].tolist() for values in (source, symbol[word], cost + on_the_way, target))
        for state, label, weight, following in zip(*arcs, strict=True):
            fst.add_arc(state, kaldifst.StdArc(label, label, weight, following))
    fst.start = reached[1][0][START]
    kaldifst.arcsort(fst, sort_type="ilabel")
    return fst


def _flatten(fst: kaldifst.StdVectorFst, backoff_input: int) -> PhoneGraph:
    # Going through a file is many times quicker than visiting each arc from Python.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "LG.fst"
        if not kaldifst.StdConstFst(fst).write(str(path)):
            raise OSError(f"{path}: could not write the decoding graph; is the disk full?")
        content = path.read_bytes()
    arc_count = sum(map(fst.num_arcs, range(fst.num_states)))
    arcs_at = len(content) - arc_count * _ARC.itemsize
    states = np.frombuffer(content, _STATE, fst.num_states, arcs_at - fst.num_states * _STATE.itemsize)
    arcs = np.frombuffer(content, _ARC, arc_count, arcs_at)
    return PhoneGraph(
        first=np.append(states["first"], np.int32(arc_count)),
        label=np.where(arcs["input"] < backoff_input, arcs["input"] - 1, EPSILON),
        word=arcs["output"].copy(),
        cost=arcs["cost"].copy(),
        target=arcs["target"].copy(),
        final=states["final"].copy(),
        start=fst.start,
    )


def push_weights(graph: PhoneGraph) -> PhoneGraph:
    """Move costs along paths until the same probability leaves every state, as Kaldi's `fstpushspecial` does.

    Back-off arcs and pronunciation variants make the sum over all paths infinite, so ordinary pushing would not
    end. Instead, stopping is taken as an arc to the start, and the potentials are the leading eigenvector.
    """
    states = len(graph.final)
    source = np.repeat(np.arange(states), np.diff(graph.first))
    target = graph.target.astype(np.intp)
    onward, stopping = np.exp(-graph.cost.astype(float)), np.exp(-graph.final.astype(float))
    potential = np.ones(states)
    for _ in range(200):
        leaving = np.bincount(source, onward * potential[target], states) + stopping * potential[graph.start]
        if np.ptp(np.log(leaving / potential)) < 1e-3:
            break
        # Keeping a part of the old vector damps the oscillation that cycles of one length would cause.
        potential = leaving + 0.3 * potential
        potential /= potential[graph.start]
    lift = np.log(potential)
    return graph._replace(
        cost=(graph.cost + lift[source] - lift[target]).astype(np.float32),
        final=(graph.final + lift).astype(np.float32),
    )


def _compose(
    model: NgramModel,
    symbol: Ids,
    entries: Sequence[_Entry],
    frame: list[str],
    finals: Mapping[int, float],
    label_count: int,
) -> PhoneGraph:
    """Compose lexicon and grammar. `finals` are the states between words, with the costs of ending there."""
    backoff_input, backoff_output = label_count + 1, int(symbol.max()) + 1
    frame = list(frame)
    for state, cost in finals.items():
        frame += [f"{state} {state} {backoff_input} {backoff_output}", f"{state} {cost}"]
    fst = kaldifst.compose(_lexicon_fst(entries, frame, backoff_input), _grammar_fst(model, symbol, backoff_output))
    kaldifst.determinize_star(fst, use_log=True)
    kaldifst.minimize_encoded(fst)
    return push_weights(_flatten(fst, backoff_input))


def _symbols(words: Sequence[str], numbers: Mapping[str, int]) -> Ids:
    return np.array([numbers.get(word, 0) for word in words])


def compose_graph(lang: Lang) -> PhoneGraph:
    """All pronunciations of a word are alike, and so are all places for a pause."""
    words, model = read_arpa(lang.folder / ARPA, str)
    endings = {_BETWEEN: -math.log(1 - SILENCE_PROBABILITY), _PAUSE: -math.log(SILENCE_PROBABILITY)}
    frame = [f"{_START} {state} 0 0 {cost}" for state, cost in endings.items()]
    frame.append(f"{_PAUSE} {_BETWEEN} {_SILENCE_ARC}")
    numbers = lang.numbers()
    entries = [
        _Entry(number, mark_positions(phones), _FREE, endings)
        for word, number in numbers.items()
        for phones in lang.pronunciations[word]
    ]
    return _compose(model, _symbols(words, numbers), entries, frame, _FREE, POSITIONS * len(lang.phones))


def compose_as_used(words: Sequence[str], model: NgramModel, lang: Lang, usage: Usage) -> PhoneGraph:
    """The same, with each pronunciation and each pause as likely as `usage` has it."""

    def entrances(phones: Phones, cost: float = 0.0) -> dict[int, float]:
        direct, paused = usage.entering(phones)
        return {_BETWEEN: cost + direct, _AFTER_PAUSE: cost + paused}

    def exits(phones: Phones) -> dict[int, float]:
        return dict(zip((_BETWEEN, _PAUSE), usage.leaving(phones), strict=True))

    frame = [f"{_START} {state} 0 0 {cost}" for state, cost in exits(EDGE).items()]
    frame.append(f"{_PAUSE} {_AFTER_PAUSE} {_SILENCE_ARC}")
    numbers, entries = lang.numbers(), []
    for word, number in numbers.items():
        variants = lang.pronunciations[word]
        for phones, cost in zip(variants, usage.choice_costs(word, variants), strict=True):
            entries.append(_Entry(number, mark_positions(phones), entrances(phones, cost), exits(phones)))
    return _compose(model, _symbols(words, numbers), entries, frame, entrances(EDGE), POSITIONS * len(lang.phones))


def compose_spellings(
    model: NgramModel, symbol: Ids, spellings: Mapping[int, Sequence[int]], unit_count: int, filler: int | None
) -> PhoneGraph:
    """The same for a CTC model, with units as labels. `filler` may stand any number of times between words.

    `symbol` gives each word of `model` its number in the graph, or 0; `spellings` is keyed by those numbers.
    """
    frame = [f"{_START} {_BETWEEN} 0 0"]
    if filler is not None:
        frame.append(f"{_BETWEEN} {_BETWEEN} {filler + 1} 0")
    entries = [_Entry(word, units, _FREE, _FREE) for word, units in spellings.items()]
    return _compose(model, symbol, entries, frame, _FREE, unit_count)

"""HLG: the language model, the words' spellings and CTC's rules in one graph."""

import logging
from pathlib import Path

import numpy as np
import xxhash

from farfield.errors import InputError
from farfield.files import read_record, write_record
from farfield.gmm.state_graph import ARC, END, JUNCTION, StateGraph
from farfield.lang.arpa import read_arpa
from farfield.lang.compose import compose_spellings
from farfield.lang.folder import ARPA, Lang
from farfield.lang.ngram import ABSENT, locate
from farfield.lang.phone_graph import EPSILON, PhoneGraph
from farfield.lang.subwords import Units

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_ARRAYS, _RECORD = "hlg.npz", "hlg.json"
_START = 1


def arcs_from(first: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every arc that leaves one of `states`: which of them, and its index. State s has `first[s]:first[s + 1]`."""
    counts = first[states + 1] - first[states]
    owner = np.repeat(np.arange(len(states)), counts)
    return owner, np.arange(len(owner)) + np.repeat(first[states] - np.cumsum(counts) + counts, counts)


def _repeats(graph: PhoneGraph, source: np.ndarray, arrivals: np.ndarray, width: int) -> np.ndarray:
    """Where the unit just read could be read again, at once or after epsilons. All are keys `width * state + unit`."""
    silent = graph.label == EPSILON
    departures = np.unique((width * source + graph.label)[~silent])
    first, target = np.searchsorted(source[silent], np.arange(len(graph.first))), graph.target[silent].astype(np.int64)

    def among(keys: np.ndarray) -> np.ndarray:
        if not len(keys):
            return keys
        owner, arc = arcs_from(first, keys // width)
        onward = width * target[arc] + keys[owner] % width
        later = among(np.unique(onward))
        here = keys[locate(departures, keys) != ABSENT]
        return np.unique(np.concatenate([here, keys[owner[locate(later, onward) != ABSENT]], later]))

    return among(arrivals)


def add_ctc_rules(graph: PhoneGraph, units: Units) -> StateGraph:
    """Let every unit last any number of frames, with blanks after it, and with at least one before a repeat.

    Each state of `graph` becomes a junction and a blank node, and a unit node for each unit that leads to it. Where
    that unit could come again, its node leads to a copy of the junction that lacks it. Junctions are not bypassed:
    that would move a word onto the next word's first unit, and k2's form of the graph has room for one word an arc.
    """
    width, states = len(units), len(graph.final)
    source, key = np.repeat(np.arange(states), np.diff(graph.first)), width * graph.target.astype(np.int64)
    arrivals = np.unique((key + graph.label)[graph.label != EPSILON])
    # Two separators mean the same as one.
    repeats = _repeats(graph, source, arrivals[arrivals % width != units.separator], width)
    junction_at = _START + 1
    copy_at = junction_at + states
    blank_at = copy_at + len(repeats)
    unit_at = blank_at + states

    def junction(keys: np.ndarray) -> np.ndarray:
        copy = locate(repeats, keys)
        return np.where(copy == ABSENT, junction_at + keys // width, copy_at + copy)

    # The junctions and then their copies. No arc has the blank for its label, so barring it bars nothing.
    state = np.concatenate([np.arange(states), repeats // width])
    barred = np.concatenate([np.full(states, units.blank), repeats % width])
    owner, arc = arcs_from(graph.first, state)
    allowed = graph.label[arc] != barred[owner]
    owner, arc = owner[allowed], arc[allowed]
    label, ends = graph.label[arc], np.flatnonzero(np.isfinite(graph.final[state]))
    onward = np.where(
        label == EPSILON, junction(key[arc] + barred[owner]), unit_at + locate(arrivals, key[arc] + label)
    )
    unit_nodes = unit_at + np.arange(len(arrivals))
    groups: list[tuple] = [  # sources, targets, costs, words
        (np.full(2, _START), np.array([blank_at, junction_at]) + graph.start, 0, 0),
        (junction_at + owner, onward, graph.cost[arc], graph.word[arc]),
        (junction_at + ends, END, graph.final[state[ends]], 0),
        (blank_at + np.arange(states), junction_at + np.arange(states), 0, 0),
        (unit_nodes, blank_at + arrivals // width, 0, 0),
        (unit_nodes, junction(arrivals), 0, 0),
    ]
    sources = np.concatenate([group[0] for group in groups])
    order, arcs = np.argsort(sources, kind="stable"), np.zeros(len(sources), ARC)
    for column, name in enumerate(("target", "cost", "word"), start=1):
        arcs[name] = np.concatenate([np.broadcast_to(group[column], len(group[0])) for group in groups])[order]
    pdf = np.concatenate([np.full(blank_at, JUNCTION), np.full(states, units.blank), arrivals % width], dtype=np.int32)
    sources = sources[order]
    chained = (sources < blank_at) & (arcs["target"] < blank_at)
    before, after = sources[chained], arcs["target"][chained]
    while (pdf[after] >= pdf[before]).any():
        np.minimum.at(pdf, after, pdf[before] - 1)
    arcs["pdf"] = pdf[arcs["target"]]
    first = np.searchsorted(sources, np.arange(len(pdf) + 1))
    return StateGraph(first, arcs, pdf, np.full_like(pdf, -1), np.array([_START], np.int32))


def graph_scores(log_probs: np.ndarray, units: Units) -> np.ndarray:
    """[frames, units] as the graph reads them: ignored units count as blanks, and a separator ends the last word."""
    scores = log_probs.copy()
    scores[:, units.blank] = log_probs[:, [units.blank, *units.ignored]].max(1)
    if units.separator is None:
        return scores
    return np.vstack([scores, np.where(np.arange(len(units)) == units.separator, np.float32(0), np.float32(-100))])


def _origin(units: Units, lang: Lang) -> str:
    return xxhash.xxh3_64_hexdigest(repr((units, lang.words)).encode())


def make_ctc_graph(lang_dir: Path, units_dir: Path, out_dir: Path) -> None:
    """HLG. `units_dir` is any folder with a UNITS_FILE, such as emissions; no other file of it is read."""
    lang, units = Lang.load(lang_dir), Units.load(units_dir)
    numbers = {word: number for number, word in enumerate(lang.words) if word in lang.vocabulary}
    spellings = {number: spelt for word, number in numbers.items() if (spelt := units.spell(word))}
    unspelt = [word for word, number in numbers.items() if number not in spellings]
    if len(unspelt) > len(spellings):
        raise InputError(
            f"{lang_dir}: the units in {units_dir} cannot spell {len(unspelt)} of its {len(numbers)} words, "
            f"such as '{unspelt[0]}'; is the model for another language?"
        )
    if units.separator is not None:  # moved to a word's end, it tells the word from those that it begins
        spellings = {number: (*spelt[1:], spelt[0]) for number, spelt in spellings.items()}
    words, model = read_arpa(lang_dir / ARPA, str)
    symbol = np.array([numbers[word] if numbers.get(word) in spellings else 0 for word in words])
    graph = add_ctc_rules(compose_spellings(model, symbol, spellings, len(units), units.separator), units)
    graph.save(out_dir / _ARRAYS)
    write_record(out_dir / _RECORD, FORMAT_VERSION, {"origin": _origin(units, lang), "unspelt_words": unspelt})
    logger.info("%d nodes and %d arcs", len(graph.pdf), len(graph.arcs))
    if unspelt:
        logger.warning("Left out %d words that the units cannot spell, such as '%s'", len(unspelt), unspelt[0])


def load_ctc_graph(directory: Path, units: Units, lang: Lang) -> tuple[StateGraph, list[str]]:
    """The graph, and the words of the language model that it lacks."""
    record = read_record(directory / _RECORD, FORMAT_VERSION)
    if record["origin"] != _origin(units, lang):
        raise InputError(f"{directory}: was made for other units or another vocabulary; make the graph again")
    return StateGraph.load(directory / _ARRAYS), record["unspelt_words"]

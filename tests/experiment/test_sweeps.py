"""Inline settings and their lists, nested includes, and the parts that a sweep needs."""

import numpy as np
import pytest
import soundfile
import yaml
from array_scenes import RATE, talker, with_noise

from farfield.corpus.manifests import Recording, Segment, Source
from farfield.corpus.own.split import partition
from farfield.errors import InputError
from farfield.experiment.settings import load_experiment
from farfield.experiment.sweeps import FEATURES, FRONTEND, MODEL, names_of, variants_of
from farfield.frontend.enhance import enhance_shard, run_opening
from farfield.frontend.shared_blocks import longest_opening


def expanded(kind, *entries):
    variants = [one for entry in entries for one in variants_of(kind, yaml.safe_load(entry))]
    return {
        name: kind.parse(name, one.content, one.origin)
        for name, one in zip(names_of(kind, variants), variants, strict=True)
    }


@pytest.mark.parametrize(
    ("kind", "entries", "names"),
    [
        (
            FRONTEND,
            ["{blocks: [{mvdr: {diagonal_loading: [0.01, 1]}}]}"],
            "mvdr-diagonal_loading=0.01 mvdr-diagonal_loading=1",
        ),
        (FRONTEND, ["{channels: [1, 5], blocks: [mvdr]}"], "mvdr"),
        (FRONTEND, ["{include: ds8, channels: [all, [1, 5]]}"], "ds8-channels=all ds8-channels=1+5"),
        (FRONTEND, ["{include: ds8, channels: [1, 5]}", "{blocks: [gss]}"], "ds8-channels=1+5 gss-inline"),
        (FRONTEND, ["{channels: [2]}", "{name: x, channels: [3]}"], "channels=2 x"),
        (FRONTEND, ["{blocks: [[mvdr], [wpe, mvdr]]}"], "blocks=mvdr blocks=wpe+mvdr"),
        (FRONTEND, [f"{{blocks: [{{mvdr: {{n_best: {n}}}}}]}}" for n in (1, 2)], "mvdr-n_best=1 mvdr-n_best=2"),
        (FRONTEND, ["{name: w, blocks: [{wpe: &a {taps: [1]}}, {gss: *a}]}"], "w-wpe.taps=1-gss.taps=1"),
        (FEATURES, ["{kind: [plp, mfcc], lifter: [0]}"], "kind=plp-lifter=0 kind=mfcc-lifter=0"),
        (MODEL, ["{include: tdnn_tiny, training: {epochs: [1, 2]}}"], "tdnn_tiny-epochs=1 tdnn_tiny-epochs=2"),
    ],
)
def test_rows_are_named_by_what_differs(kind, entries, names):
    assert list(expanded(kind, *entries)) == names.split()


def test_each_value_reaches_its_setting_and_the_included_ones_stay():
    models = expanded(MODEL, "{include: tdnn_tiny, training: {epochs: [1, 2]}, dilations: [[1], [1, 3]]}").values()
    assert {(one.training.epochs, one.dilations) for one in models} == {(e, d) for e in (1, 2) for d in ((1,), (1, 3))}
    assert {(one.training.optimiser, one.width) for one in models} == {("muon", 64)}


def test_a_file_with_lists_is_a_sweep_and_one_without_is_not(tmp_path):
    (tmp_path / "own.yaml").write_text("blocks:\n  - delay_and_sum: {wiener: [false, true]}\n")
    assert list(expanded(FRONTEND, str(tmp_path / "own.yaml"))) == ["own-wiener=false", "own-wiener=true"]
    assert variants_of(FRONTEND, "ds4") == variants_of(MODEL, "tdnn_tiny") == []


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{blocks: [{gss: {tap: [1, 2]}}]}", "did you mean 'taps'"),
        ("{blocks: [{gss: {taps: [1, 99]}}]}", r"taps: .*48 \(got 99\)"),
        ("{blocks: [{gss: {taps: []}}]}", "gss.taps: an empty list"),
        (f"{{blocks: [{{gss: {{taps: {list(range(20))}, delay: {list(range(1, 15))}}}}}]}}", "280 combinations"),
        ("{name: ../up, channels: [1]}", "only letters"),
        ("{include: ds88}", "did you mean 'ds8'"),
    ],
)
def test_a_faulty_sweep_is_refused_with_its_cause(entry, message):
    with pytest.raises(InputError, match=message):
        expanded(FRONTEND, entry)


def test_an_include_merges_nested_keys(tmp_path):
    (tmp_path / "a.yaml").write_text("include: smoke\ncorpus: {simulate: {meetings: 5}}\nsets: {dev_words: 40}")
    own = load_experiment(tmp_path / "a.yaml")
    assert (own.corpus.name, own.corpus.simulate.meetings, own.corpus.simulate.speech_minutes) == ("smoke", 5, 5)
    assert (own.sets.names, own.sets.dev_words) == (("NE", "OE"), 40)
    (tmp_path / "b.yaml").write_text("include: a.yaml\ncorpus: {download: {}}")
    assert load_experiment(tmp_path / "b.yaml").corpus.simulate is None


def test_a_dev_part_is_held_out_of_a_corpus_that_is_all_test():
    segments = [Segment(f"s{n}", "m", f"p{n % 10}", n * RATE, (n + 1) * RATE, "yes") for n in range(40)]
    parts, _ = partition(segments, {"s0": "train"}, "dev")
    assert [len(parts[name]) for name in ("train", "dev", "test")] == [0, 4, 36]
    assert partition(segments, {"s0": "train", "s1": "dev"}, "dev")[0]["dev"] == ["s1"]


def test_shared_blocks_give_the_same_shard_where_a_channel_is_dead(tmp_path):
    samples = with_noise(np.tile(talker(1), (3, 1)), 10) * np.array([[0.1], [0], [0.1]])
    soundfile.write(tmp_path / "a.wav", samples.T, RATE)
    recordings = [Recording("a", (Source(tmp_path / "a.wav", (0, 1, 2)),), RATE, samples.shape[1])]
    one, other = expanded(FRONTEND, "{blocks: [select_channels, wpe, {mvdr: {diagonal_loading: [0.1, 1]}}]}").values()
    shared, resumed, alone = folders = [tmp_path / name for name in ("shared", "resumed", "alone")]
    for folder in folders:
        folder.mkdir()
    run_opening(longest_opening(one, [other]), recordings, None, "cpu", shared)
    enhance_shard(one, recordings, [], [], None, "cpu", resumed, shared)
    enhance_shard(one, recordings, [], [], None, "cpu", alone)
    assert {path.name: path.read_bytes() for path in resumed.iterdir()} == {
        path.name: path.read_bytes() for path in alone.iterdir()
    }

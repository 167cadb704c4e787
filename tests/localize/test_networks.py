from itertools import pairwise

import numpy as np
import pytest
import torch

from farfield.errors import InputError
from farfield.hearing_aid.plan import load_study
from farfield.localize import features
from farfield.localize.designs import CovarianceDesign, GccDesign
from farfield.localize.nets import GccNet, build_net
from farfield.localize.network import Description, Localiser

DESIGNS = [
    GccDesign(pairs=((0, 1), (2, 1)), hidden=(32,)),
    CovarianceDesign(milliseconds=10, width=16),
    CovarianceDesign(milliseconds=100, width=16),
]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def untrained(design, channels=3):
    torch.manual_seed(0)
    net = build_net(design, channels)
    net.calibrate(noise(40, channels, design.span), *([] if design.kind == "gcc" else [noise(72, channels, 16)]))
    return Localiser(Description(design=design, channels=channels), net)


def test_gcc_features_are_the_papers_equation_at_48_khz():
    frames = noise(5, 3, 160)
    spectra = np.fft.rfft(frames * np.hanning(161)[:-1])[..., :41]
    spectra[..., 0] = np.nan
    expected = []
    for first, second in DESIGNS[0].pairs:
        phases = np.nan_to_num(np.exp(1j * np.angle(spectra[:, second] * spectra[:, first].conj())))
        expected.append(np.roll(np.fft.irfft(phases, 480), 96, axis=1)[:, :193] * 480 / 80)
    np.testing.assert_allclose(features.gcc_features(frames, DESIGNS[0].pairs), np.hstack(expected), atol=1e-4)


@pytest.mark.parametrize("conf", ["sphere", "kayser", "paper"])
def test_the_confs_have_the_papers_tables_1_and_2(conf):
    study = load_study(conf)
    nets = [GccNet(geometry.design(())) for geometry in study.geometries.values()]
    assert [(net.output.in_features, net.output.out_features) for net in nets] == [(193, 72), (579, 72), (1158, 72)]
    assert [len(geometry.channels) for geometry in study.geometries.values()] == [2, 4, 6]
    assert [len(hidden) + 2 for hidden in study.nets.values()] == [4, 5, 7, 15, 2]


def test_dropout_drops_half_of_every_unit_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = GccNet(DESIGNS[0]).hidden[-1](torch.ones(4000, 13))
    assert set(dropped.unique().tolist()) == {0, 2}
    np.testing.assert_allclose(dropped.mean(dim=0), 1, atol=0.06)
    np.testing.assert_allclose(np.corrcoef(dropped.T), np.eye(13), atol=0.06)


def plain_covariances(span, whitening):
    rows, matrices = [], iter(whitening)
    for analysis in features.analyses(span.shape[-1]):
        spectra, edges = analysis.spectra(span), analysis.edges
        bands = [np.einsum("kc,ctf->ktf", next(matrices), spectra[..., a:b]) for a, b in pairwise(edges)]
        beams = np.concatenate(bands, axis=-1)
        power = np.sum(abs(beams) ** 2, axis=0)
        weights = np.zeros_like(power) + power[:, : power.shape[1] // 2].mean(axis=1, keepdims=True)
        if analysis.onsets:
            weights[:2] = 0
            for t in range(2, len(power)):
                masker = np.max([0.8 ** (t - 2 - before) * power[before] for before in range(t - 1)], axis=0)
                weights[t] = np.maximum(1 - masker / power[t], 0) ** 4
        by_bin = np.einsum("ktf,jtf,tf->fkj", beams, beams.conj(), weights)
        for low, high in pairwise(edges - 1):
            covariance = by_bin[low:high].sum(axis=0)
            trace, identity = np.trace(covariance).real, np.eye(len(covariance))
            divisor = trace + 0.01 * analysis.onsets * power[2:, low:high].sum()
            rows.append((covariance - trace * identity / len(covariance)) / divisor)
    return np.array(rows)


@pytest.mark.parametrize("span", [160, 1600])
def test_covariance_features_have_the_inner_products_of_the_plain_matrices(span):
    whitening, spans = features.whiteners(noise(40, 3, span)), noise(2, 3, span, seed=1)
    found = features.covariance_features(spans, whitening)
    first, second = (plain_covariances(one, whitening) for one in spans)
    products = np.einsum("fkj,fkj->f", first, second.conj()).real
    np.testing.assert_allclose((found[0, :-2] * found[1, :-2]).sum(axis=0), products, atol=1e-4)
    np.testing.assert_allclose(found[0, -2], np.linalg.norm(first, axis=(1, 2)), atol=1e-4)


def test_whitening_makes_correlated_noise_white():
    mixed = np.array([[1, 0, 0], [1, 0.3, 0], [0.5, 0.2, 0.4]], np.float32) @ noise(300, 3, 160)
    spectra = features.analyses(160)[0].spectra(mixed)[..., 10]
    beams = np.einsum("kc,nct->knt", features.whiteners(mixed)[9], spectra).reshape(3, -1)
    np.testing.assert_allclose(beams @ beams.conj().T / beams.shape[1], np.eye(3), atol=0.03)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_frame_hears_its_own_span_and_nothing_else(design):
    localiser, span = untrained(design), design.span
    audio, other = noise(3, 5 * span, seed=1), noise(3, 5 * span, seed=2) * 30
    other[:, 2 * span : 3 * span] = audio[:, 2 * span : 3 * span]
    one, two = localiser.map(audio), localiser.map(other)
    assert np.flatnonzero((one.probabilities == two.probabilities).all(axis=1)).tolist() == [4]
    assert one.nobody[4] == two.nobody[4]
    assert one.times[4] == 2.5 * span / 16_000


@pytest.mark.parametrize("design", DESIGNS)
def test_level_does_not_matter_and_digital_silence_is_nobody(design):
    localiser, audio = untrained(design), np.pad(noise(3, 3 * design.span), [(0, 0), (0, design.span)])
    quiet, loud = localiser.map(audio * 2**-14), localiser.map(audio * 2**14)
    np.testing.assert_allclose(quiet.probabilities, loud.probabilities, atol=1e-3)
    np.testing.assert_allclose(loud.probabilities.sum(axis=1), 1, atol=1e-4)
    assert loud.nobody[-1] == 1 > loud.nobody[0]


def test_a_large_array_and_a_long_recording():
    localiser, audio = untrained(DESIGNS[1], channels=12), noise(12, 160 * 400)
    whole, end = localiser.map(audio), localiser.map(audio[:, 80 * 700 :])
    assert len(whole.times) == 799
    np.testing.assert_allclose(whole.probabilities[700:], end.probabilities, atol=0.01)


@pytest.mark.parametrize("design", DESIGNS[::2])
def test_storage(design, tmp_path):
    localiser, audio = untrained(design), noise(3, 3200)
    with pytest.raises(InputError, match="not a localiser"):
        Localiser.load(tmp_path)
    localiser.save(tmp_path)
    np.testing.assert_array_equal(Localiser.load(tmp_path).map(audio).probabilities, localiser.map(audio).probabilities)
    with pytest.raises(InputError, match="takes 3 channels, but the audio has 2"):
        localiser.map(audio[:2])
    (tmp_path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        Localiser.load(tmp_path)

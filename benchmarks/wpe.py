"""WPE against nara_wpe's versions on one STFT of 8 channels. See separation_peers.py for getting the peer.

The peer is its fastest version in double precision, which is what its STFT gives. The same version fed single
precision has a row too, with its own error.
"""

import harness  # isort: skip
import argparse
from collections.abc import Iterator
from functools import partial

import material
import numpy as np
import separation_peers as peers

from farfield.frontend.kernels.wpe import wpe
from farfield.frontend.wpe import Wpe
from farfield.jobs.threads import ordered_map

SECONDS = {"tiny": 5, "small": 30, "large": 60}


def error_db(found: np.ndarray, truth: np.ndarray) -> float:
    return 10 * np.log10(np.sum(np.abs(found - truth) ** 2) / np.sum(np.abs(truth) ** 2))


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    block, seconds = Wpe(), SECONDS[options.size]
    settings = block.taps, block.delay, block.wpe_iterations
    single = block.analyse(peers.open_array(material.meeting(options)), 0, block.frames_in(seconds))
    note = f"{seconds} s of {single.shape[1]} channels, simulated"
    wpe(single[:1], *settings)  # compiles or loads the kernels
    job = harness.function(lambda: wpe(single, *settings))
    if missing := harness.missing("nara_wpe"):
        yield harness.Row("wpe", "nara_wpe", harness.measure(job, options.repeats), note=note + missing)
        return
    import torch
    from nara_wpe import torch_wpe
    from nara_wpe import wpe as nara

    torch.set_num_threads(1)
    double = single.astype(complex)
    versions = {name: getattr(nara, name) for name in ("wpe_v6", "wpe_v7", "wpe_v8")}
    versions["torch wpe_v8"] = lambda Y, *given: torch_wpe.wpe_v8(torch.from_numpy(Y), *given).numpy()

    def peer(name: str, spectrum: np.ndarray) -> np.ndarray:
        batches = np.array_split(spectrum, len(spectrum) // peers.PEER_BINS)
        return np.concatenate(list(ordered_map(lambda Y: versions[name](Y, *settings), batches)))

    trials = {name: harness.measure(harness.function(partial(peer, name, double[:32])), 3).cpu_s for name in versions}
    fastest = min(trials, key=trials.__getitem__)
    ours, theirs = harness.compare(job, harness.function(lambda: peer(fastest, double)), options.repeats)
    yield harness.Row(
        "wpe", f"nara_wpe {fastest}", ours, theirs, {"error_db": error_db(ours.result, theirs.result)}, note
    )
    rough = harness.measure(harness.function(lambda: peer(fastest, single)), options.repeats)
    error = {"peer_error_db": error_db(rough.result, theirs.result)}
    yield harness.Row("wpe", f"nara_wpe {fastest}, single precision", ours, rough, error, note)


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report(rows(options), options)

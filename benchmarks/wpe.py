"""WPE against nara_wpe's versions on one STFT of 8 channels. See separation_peers.py for getting the peer.

python benchmarks/wpe.py --meeting CORPUS/MEETING --peers PEERS

The peer is its fastest version in double precision, which is what its STFT gives. The same version fed single
precision has a row too, with its own error.
"""

import harness  # isort: skip
from functools import partial

import numpy as np
import separation_peers as peers

from farfield.frontend.kernels.wpe import wpe
from farfield.frontend.wpe import Wpe
from farfield.jobs.threads import ordered_map


def error_db(found: np.ndarray, truth: np.ndarray) -> float:
    return 10 * np.log10(np.sum(np.abs(found - truth) ** 2) / np.sum(np.abs(truth) ** 2))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    options = peers.parse(parser)
    import torch
    from nara_wpe import torch_wpe
    from nara_wpe import wpe as nara

    torch.set_num_threads(1)
    block = Wpe()
    settings = block.taps, block.delay, block.wpe_iterations
    single = block.analyse(peers.open_array(options.meeting), 0, block.frames_in(options.seconds))
    double = single.astype(complex)
    versions = {name: getattr(nara, name) for name in ("wpe_v6", "wpe_v7", "wpe_v8")}
    versions["torch wpe_v8"] = lambda Y, *given: torch_wpe.wpe_v8(torch.from_numpy(Y), *given).numpy()

    def peer(name: str, spectrum: np.ndarray) -> np.ndarray:
        batches = np.array_split(spectrum, len(spectrum) // peers.PEER_BINS)
        return np.concatenate(list(ordered_map(lambda Y: versions[name](Y, *settings), batches)))

    trials = {name: harness.measure(harness.function(partial(peer, name, double[:32])), 3).wall_s for name in versions}
    fastest = min(trials, key=trials.__getitem__)
    print("seconds for 32 bins:", ", ".join(f"{name} {seconds:.3f}" for name, seconds in trials.items()))
    wpe(single[:1], *settings)  # compiles or loads the kernels
    job = harness.function(lambda: wpe(single, *settings))
    ours, theirs = harness.compare(job, harness.function(lambda: peer(fastest, double)), options.repeats)
    rough = harness.measure(harness.function(lambda: peer(fastest, single)), options.repeats)
    name = f"WPE, {options.seconds:g} s of {single.shape[1]} channels (simulated)"
    errors = (
        {"error_db": error_db(ours.result, theirs.result)},
        {"peer_error_db": error_db(rough.result, theirs.result)},
    )
    rows = [
        harness.Row(name, f"nara_wpe {fastest}", ours, theirs, errors[0]),
        harness.Row("The same, with the peer in single precision", f"nara_wpe {fastest}", ours, rough, errors[1]),
    ]
    harness.report(rows, options)


if __name__ == "__main__":
    main()

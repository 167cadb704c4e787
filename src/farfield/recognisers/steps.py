"""The recognisers' kinds of job: each one's function, the version of its algorithm, and its stage in `run.sh`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from farfield.jobs.job import Step, Unimported

if TYPE_CHECKING:
    import farfield.decode.ctc
    import farfield.decode.ctc_graph
    import farfield.decode.gmm
    import farfield.decode.graph
    import farfield.decode.hybrid
    import farfield.decode.written
    import farfield.gmm.train
    import farfield.neural.conformer
    import farfield.neural.hybrid
    import farfield.neural.pretrained.ctc
    import farfield.neural.pretrained.fine_tune
    import farfield.recognisers.folder
    import farfield.recognisers.jobs
else:
    farfield = Unimported("farfield")

TRAIN = Step.of(farfield.gmm.train.train_model, 2, "gmm")
TRAIN_SAT = replace(TRAIN, stage="sat")
TRAIN_HYBRID = Step.of(farfield.neural.hybrid.train_hybrid, 1, "neural", gpu=True)
TRAIN_CONFORMER = Step.of(farfield.neural.conformer.train_conformer, 1, "neural", gpu=True)
FINE_TUNE = Step.of(farfield.neural.pretrained.fine_tune.fine_tune, 2, "neural", gpu=True)
TRAIN_ANY = Step.of(farfield.recognisers.jobs.train, 1, "neural")
MAKE_GRAPH = Step.of(farfield.decode.graph.make_graph, 2, "decode")
DECODE = Step.of(farfield.decode.gmm.decode, 3, "decode")
DECODE_HYBRID = Step.of(farfield.decode.hybrid.decode_hybrid, 2, "decode", gpu=True)
EMIT_CONFORMER = Step.of(farfield.neural.conformer.emit, 1, "decode", gpu=True)
EMIT_PRETRAINED = Step.of(farfield.neural.pretrained.ctc.emit, 2, "decode", gpu=True)
MAKE_CTC_GRAPH = Step.of(farfield.decode.ctc_graph.make_ctc_graph, 1, "decode")
DECODE_CTC = Step.of(farfield.decode.ctc.decode_ctc, 1, "decode")
DECODE_K2 = replace(DECODE_CTC, gpu=True)
DECODE_WRITTEN = Step.of(farfield.decode.written.decode_written, 2, "decode", gpu=True)
DECODE_ANY = Step.of(farfield.recognisers.jobs.decode, 1, "decode")
WRITE_RUNTIME = Step.of(farfield.recognisers.folder.write_runtime, 1, "decode")

"""Every kind of job in the recipe: its function, the version of its algorithm, and its stage's name in `run.sh`."""

from farfield.jobs.job import Step

PLAN_MEETINGS = Step("farfield.simulate.planning:plan_corpus", 1, "corpus")
RENDER_MEETING = Step("farfield.simulate.render:render_meeting", 1, "corpus")
ANNOTATE = Step("farfield.simulate.annotations:write_annotations", 1, "corpus")
PREPARE = Step("farfield.corpus.prepare:prepare_corpus", 1, "sets")
MAKE_SETS = Step("farfield.corpus.sets:make_sets", 1, "sets")
MAKE_LANG = Step("farfield.lang.prepare:make_lang", 1, "lang")
ENHANCE = Step("farfield.frontend.enhance:enhance_meeting", 1, "frontends")
EXTRACT = Step("farfield.experiment.extract:extract_meeting", 1, "features")
GATHER = Step("farfield.features.store:gather_features", 1, "features")
TRAIN = Step("farfield.gmm.train:train_model", 1, "gmm")
TRAIN_SAT = Step(TRAIN.function, TRAIN.version, "sat")
MAKE_GRAPH = Step("farfield.decode.graph:make_graph", 1, "decode")
DECODE = Step("farfield.decode.recognise:decode", 1, "decode")
MEASURE = Step("farfield.score.signal:measure_signals", 1, "score")
REPORT = Step("farfield.experiment.report:write_report", 1, "score")

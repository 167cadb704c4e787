"""Every kind of job in the recipe: its function, the version of its algorithm, and its stage's name in `run.sh`."""

from typing import TYPE_CHECKING

from farfield.jobs.job import Step, Unimported

if TYPE_CHECKING:
    import farfield.corpus.own.conversion
    import farfield.corpus.own.importer
    import farfield.corpus.prepare
    import farfield.corpus.sets
    import farfield.experiment.foreign_audio
    import farfield.experiment.foreign_words
    import farfield.experiment.report
    import farfield.experiment.turns
    import farfield.features.store
    import farfield.frontend.enhance
    import farfield.frontend.movement
    import farfield.lang.prepare
    import farfield.score.signal
    import farfield.simulate.annotations
    import farfield.simulate.planning
    import farfield.simulate.render
else:
    farfield = Unimported("farfield")

PLAN_MEETINGS = Step.of(farfield.simulate.planning.plan_corpus, 1, "corpus")
RENDER_MEETING = Step.of(farfield.simulate.render.render_meeting, 2, "corpus")
ANNOTATE = Step.of(farfield.simulate.annotations.write_annotations, 1, "corpus")
CONVERT = Step.of(farfield.corpus.own.conversion.convert_audio, 1, "corpus")
PREPARE = Step.of(farfield.corpus.prepare.prepare_corpus, 1, "sets")
IMPORT = Step.of(farfield.corpus.own.importer.import_corpus, 2, "sets")
MAKE_SETS = Step.of(farfield.corpus.sets.make_sets, 1, "sets")
IMPORT_HYPOTHESES = Step.of(farfield.experiment.foreign_words.import_hypotheses, 1, "sets")
MAKE_LANG = Step.of(farfield.lang.prepare.make_lang, 2, "lang")
GIVEN_TURNS = Step.of(farfield.experiment.turns.write_given, 1, "frontends")
ESTIMATE_TURNS = Step.of(farfield.experiment.turns.estimate, 3, "frontends")
GATHER_TURNS = Step.of(farfield.experiment.turns.gather, 1, "frontends")
ENHANCE = Step.of(farfield.experiment.turns.enhance, 2, "frontends")
RUN_OPENING = Step.of(farfield.frontend.enhance.run_opening, 1, "frontends")
IMPORT_AUDIO = Step.of(farfield.experiment.foreign_audio.import_audio, 1, "frontends")
EXTRACT = Step.of(farfield.experiment.turns.extract, 1, "features")
GATHER = Step.of(farfield.features.store.gather_features, 1, "features")
WORDS_BY_TURN = Step.of(farfield.experiment.turns.words_by_turn, 1, "decode")
ESTIMATE_MOVEMENT = Step.of(farfield.frontend.movement.estimate_movement, 2, "score")
RELABEL = Step.of(farfield.frontend.movement.relabel, 1, "score")
MEASURE = Step.of(farfield.score.signal.measure_signals, 1, "score")
REPORT = Step.of(farfield.experiment.report.write_report, 5, "score")

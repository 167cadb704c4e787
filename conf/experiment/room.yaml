# Which front-end is best for your recordings? Nothing is trained. See docs/experiments.md.
#   ./run.sh --corpus DIR --model parakeet
corpus:
  name: room
  split: pretrained        # test on everything; only a sweep has a dev part held out

sets:
  names: [official]

default_model: null        # the models that --model gives
systems:
  - frontend: all          # those in conf/frontend that suit the corpus and the model

scoring:
  conventions: [whisper, verbatim]   # the first takes "10" for "ten"

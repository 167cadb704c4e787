# `tracked` against `gss` on recorded voices, by movement class. Nothing is trained.
#   ./run.sh --conf moving_talkers --speech DIR
corpus:
  name: moving_talkers
  needs_speech: true
  simulate:
    test_only: true        # from LibriSpeech, only the talkers of dev-* and test-*
    seed: 9
    meetings: 5
    speech_minutes: 76
    class_shares: [0.25, 0.25, 0.25, 0.25]

sets:
  names: [official]

systems:
  - {frontend: [gss, tracked], model: parakeet}

measure_signals: false

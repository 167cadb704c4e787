# `tracked` against `gss` where everyone stands and moves: with four microphones, and with turns from the diariser.
#   ./run.sh --conf walking_talkers --speech DIR
corpus:
  name: walking_talkers
  needs_speech: true
  simulate:
    test_only: true        # from LibriSpeech, only the talkers of dev-* and test-*
    seed: 12
    meetings: 7
    talkers_per_meeting: 3
    speech_minutes: 20
    class_shares: [0, 0, 0, 1]

sets:
  names: [official]

systems:
  - frontend:
      - {name: gss4, channels: [1, 3, 5, 7], blocks: [gss]}
      - {name: tracked4, channels: [1, 3, 5, 7], blocks: [tracked]}
    model: parakeet
  - {frontend: [gss, tracked], turns: estimated, model: parakeet}

measure_signals: false

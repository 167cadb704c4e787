# Front-ends compared on recorded voices in measured rooms. Nothing is trained.
#   ./run.sh --conf measured_rooms --speech DIR --responses DIR
corpus:
  name: measured_rooms
  needs_speech: true
  needs_responses: true
  simulate:
    test_only: true        # from LibriSpeech, only the talkers of dev-* and test-*, whom Parakeet has not heard
    meetings: 6            # they take the rooms in turn
    speech_minutes: 12

sets:
  names: [official]

systems:
  - {frontend: [sdm, ds8, mvdr8, wpe_ds8, gss, tracked], model: parakeet}

scoring:
  conventions: [whisper, verbatim]

# Who said what in the test meetings, from the recordings alone, beside the same with the annotated turns.
# Nothing is trained, so only the test meetings are downloaded.
corpus:
  name: ami
  download: {}

sets:
  names: [official]

systems:
  - {frontend: [sdm, ds8, gss], model: parakeet_tdt, turns: [given, estimated]}

scoring:
  conventions: [whisper, kaldi, verbatim]

# Front-ends compared by a pretrained recogniser. Nothing is trained, so only the test meetings are downloaded.
corpus:
  name: ami
  download: {}

sets:
  names: [official]

systems:
  - {frontend: [ihm, sdm, ds8, gss], model: parakeet}

scoring:
  conventions: [whisper, kaldi, verbatim]

# Your own recordings, given as --corpus DIR; see docs/own_data.md. It needs no headsets, geometry or classes.
corpus:
  name: own
  split: auto              # where dev or test is missing: meeting, speaker or segment; or test, to test on it all
  text: words              # lower case without punctuation; or characters, or verbatim
  speakers: auto           # a name is one speaker in all recordings; or recording, where names are used again

sets:
  names: [official]        # the corpus's own train, dev and test parts, or ones that are held out

systems:
  - frontend: [sdm, ds8]   # the first microphone, and delay-and-sum of all that each recording has

# The whole study of Marino and Hain on recorded voices in simulated meetings. Give --speech DIR.
include: [librispeech.yaml, systems/marino_hain.yaml]

sets:
  names: [NE, OE, NR, OR]
  words_per_class: 2500
  dev_words: 1500

# The whole study of Marino and Hain on simulated meetings of synthetic voices.
include: systems/marino_hain.yaml

corpus:
  name: demo
  simulate:
    meetings: 6
    speech_minutes: 230

sets:
  names: [NE, OE, NR, OR]
  words_per_class: 4000
  dev_words: 1500

decode:                    # as in the demo, which has the same 2,000 words; it costs ds8 0.2 of WER on OE
  beam: 11
  max_active: 1000

# The systems of Marino and Hain (2011), for any corpus. Experiments take them in with `include`.
start_from: {concat2: ds2, concat4: ds4, concat8: ds8}
score_earlier_models: false
measure_signals: false     # SDR and STOI are in none of the tables; set it in your experiment to get them

systems:
  # Table 3: headsets on all four sets
  - {frontend: ihm, set: [NE, OE, NR, OR]}
  # Table 4 and Figure 1: the number of microphones, without CMN and CVN
  - {frontend: [ihm, sdm, ds2, ds4, ds8], set: [NE, OE], norm: none}
  # Table 5: normalisation and adaptation
  - {frontend: ds8, set: [NE, OE], adaptation: [none, cmllr_supervised, cmllr]}
  - {frontend: ds8, set: [NE, OE], model: sat, adaptation: cmllr}
  # Table 6: concatenation against beamforming
  - {frontend: [sdm, ds2, ds4], set: NE}
  - {frontend: [concat2, concat4], set: NE, model: [spr, 2m]}

  # Beyond the tables
  - {frontend: mvdr8, set: NE}
  - {frontend: ds8, set: NE, adaptation: [cmllr_posture, mllr]}
  - {frontend: ds8, set: NE, model: [tri_ihm, lda]}
  - {frontend: ds8, set: NE, model: lda_sat, adaptation: cmllr}
  - {frontend: concat8, set: NE, model: lda}

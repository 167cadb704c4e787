# Guided source separation against delay-and-sum on overlapped speech. Give --speech DIR.
# To reuse the corpus and models of librispeech.yaml, add --work-dir work/librispeech.
include: librispeech.yaml

systems:
  # Separating the training speech too would take four times as long, so the beamformer's model decodes.
  - {frontend: gss, set: OE, trained_on: ds8}

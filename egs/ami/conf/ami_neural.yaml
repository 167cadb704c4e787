# The trained networks beside the GMMs, on the full-corpus-ASR partition. The Conformers need a GPU.
include: ami_official.yaml

systems:
  - {frontend: [ihm, sdm, ds8], model: [tdnn, conformer]}
  - {frontend: concat8, model: [tdnn_attend, conformer_attend]}

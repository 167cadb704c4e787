# The whole array, combined by MVDR from speech and noise masks. Needs no annotation and no geometry.
blocks:
  - mask_mvdr:
      block_seconds: 15  # each block has its own mixture model
      update_seconds: 1  # how often the beamformer turns to the present talker

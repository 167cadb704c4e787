# Eight microphones, combined by MVDR from speech and noise masks. Needs no annotation and no geometry.
channels: [1, 2, 3, 4, 5, 6, 7, 8]  # counted from 1
blocks:
  - mask_mvdr:
      block_seconds: 15  # each block has its own mixture model
      update_seconds: 1  # how often the beamformer turns to the present talker

# The first working microphone, dereverberated with the help of all the others.
blocks:
  - select_channels  # drops dead ones
  - wpe:
      taps: 10  # past frames of 16 ms that predict the reverberation
      delay: 2
      block_seconds: 60  # each block has its own filter
  - pick:
      channels: [1]

# Two opposite microphones, not combined: their features are concatenated.
channels: [1, 5]  # counted from 1

# Every other microphone, not combined: their features are concatenated.
channels: [1, 3, 5, 7]  # counted from 1

# Eight microphones, not combined: their features are concatenated. Use it with LDA.
channels: [1, 2, 3, 4, 5, 6, 7, 8]  # counted from 1

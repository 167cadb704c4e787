# A single distant microphone.
channels: [1]  # counted from 1

# Delay-and-sum of every other microphone. ds8.yaml explains the settings.
channels: [1, 3, 5, 7]  # counted from 1
blocks:
  - delay_and_sum

# Delay-and-sum of two opposite microphones. ds8.yaml explains the settings.
channels: [1, 5]  # counted from 1
blocks:
  - delay_and_sum

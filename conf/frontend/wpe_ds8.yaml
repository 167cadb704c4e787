# Eight microphones, dereverberated and then combined by delay-and-sum.
channels: [1, 2, 3, 4, 5, 6, 7, 8]  # counted from 1
blocks:
  - wpe
  - delay_and_sum

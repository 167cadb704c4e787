# The whole array, dereverberated and then combined by delay-and-sum.
blocks:
  - wpe
  - delay_and_sum

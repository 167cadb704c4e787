# Delay-and-sum of the whole array, however many microphones it has.
blocks:
  - delay_and_sum:
      wiener: false           # filter steady noise out of each channel before the sum
      n_best: 4               # GCC-PHAT peaks that the Viterbi search gets in each step
      adaptive_weights: true  # turn down a channel that stops agreeing with the others

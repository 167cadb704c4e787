# LDA+MLLT. On concatenated channels it projects them all at once, which keeps even eight of them cheap.
method: triphones
after: tri
lda:
  splice: 3        # frames each way
  dimension: 40
iterations: 24
scale: 1.25        # of the size that follows from the data

# CMLLR from the reference words: an oracle, which shows what a perfect first pass would give.
method: cmllr
supervised: true

# Far-field triphones from the headset model's alignments, which are kept throughout.
method: triphones
after: tri
after_frontend: ihm
iterations: 24
realignments: 0

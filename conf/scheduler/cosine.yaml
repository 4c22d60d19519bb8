name: cosine
warmup: 100  # steps
floor: 0.0  # the last rate, as a share of the first

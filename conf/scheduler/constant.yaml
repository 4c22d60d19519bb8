name: constant
warmup: 0  # steps

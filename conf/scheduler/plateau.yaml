name: plateau
warmup: 100  # steps
factor: 0.3
patience: 2  # validations without a better loss that pass before the rate drops
floor: 1.0e-4  # the lowest rate, as a share of the first

# floor^(u^2) (1 - u^8), where u is the share of the budget that is spent.
name: tuned
warmup: 100  # steps
floor: 3.0e-3

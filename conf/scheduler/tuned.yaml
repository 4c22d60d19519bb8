# floor^(u^2) (1 - u^8)^3, where u is the share of the budget that is spent.
# The long tail matters: near the end, the loss falls as the square of the rate.
name: tuned
warmup: 100  # steps
floor: 3.0e-3

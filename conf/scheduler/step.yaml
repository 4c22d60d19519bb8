name: step
warmup: 100  # steps
milestones: [0.5, 0.75, 0.9]  # below 1 a share of the budget, otherwise a step
factors: [0.1, 0.01, 0.001]  # of the first rate, from each milestone on

# For Lagrangian models: the mean squared error of the state one RK4 step later.
defaults:
  - tuned
  - _self_

name: next_step
step: 0.01  # seconds

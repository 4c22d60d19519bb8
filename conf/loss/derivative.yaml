# For Lagrangian models: the mean squared error of the state's derivative, in the user's units.
defaults:
  - tuned
  - _self_

name: derivative

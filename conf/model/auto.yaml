# The family that fits the data: three_network for a known system.
defaults:
  - three_network
  - _self_

family: auto

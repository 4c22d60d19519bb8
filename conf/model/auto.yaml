# The family that fits the data: three_network for a system given by its H, lagrangian for one
# given by its L. A recording gets a formula if that is enough, and otherwise mechanical with
# momenta and lagrangian without.
defaults:
  - three_network
  - _self_

family: auto
steps: null  # those of the family that is chosen

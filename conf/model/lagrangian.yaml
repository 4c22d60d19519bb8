# L = 1/2 v' M(q) v - V(q) with learned constraints, from q, its velocities and accelerations.
# model.energy is the network for L.
defaults:
  - mechanical
  - _self_

family: lagrangian
steps: 16000

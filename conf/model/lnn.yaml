# A free-form L(q, v), as in Cranmer et al., arXiv 2003.04630. model.energy is its network.
defaults:
  - mechanical
  - _self_

family: lnn
steps: 30000

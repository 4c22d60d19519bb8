# The paper's three networks, in their tuned form.
defaults:
  - mechanical
  - _self_

family: three_network
steps: 18000
multipliers: {width: 64, depth: 3, activation: silu, lr: null}

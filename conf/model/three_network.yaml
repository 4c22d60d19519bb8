# The paper's three networks, in their tuned form.
defaults:
  - mechanical
  - _self_

family: three_network
steps: 24000
multipliers: {width: 64, depth: 2, activation: silu, lr: null}

# @package _global_
# The double-pendulum tutorial of Lagrangian Neural Networks, with the optimiser of a public run of
# it: github.com/gthampak/physinet.io
defaults:
  - override /system: double_pendulum
  - override /model: lnn
  - override /loss: derivative
  - override /optimizer: adam
  - override /scheduler: step

model:
  scaled: false
  shortcuts: false
  symmetries: false
  energy: {width: 128, depth: 2, activation: softplus}
optimizer:
  lr: 1.0e-3
scheduler:
  warmup: 0
  milestones: [0.3333333333333333, 0.6666666666666666]
  factors: [0.3, 0.1]
trainer:
  max_steps: 150000
  batch_size: 1500
  validate_every: 100
  threads: null

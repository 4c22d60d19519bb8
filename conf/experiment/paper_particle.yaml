# @package _global_
# The published recipe: 300,000 epochs of one batch.
defaults:
  - override /system: particle
  - override /model: published
  - override /loss: published
  - override /optimizer: adam
  - override /scheduler: constant

model:
  affine: false
  energy: {width: 270}
  multipliers: {width: 270}
  rows: {width: 50, lr: 3.0e-6}
optimizer:
  lr: 5.0e-5
trainer:
  max_steps: 300000
  batch_size: 5000
  validate_every: 1
  threads: null

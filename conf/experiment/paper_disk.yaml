# @package _global_
# The published recipe: 500,000 epochs of 48 batches, or 50,000 with noise.
defaults:
  - override /system: disk
  - override /model: published
  - override /loss: published
  - override /optimizer: adam
  - override /scheduler: constant

model:
  affine: false
  energy: {width: 200}
  multipliers:
    width: 300
    # 2e-5 from epoch 150,000, and 1e-5 from epoch 300,000
    scheduler: {name: step, warmup: 0, milestones: [7200000, 14400000], factors: [0.4, 0.2]}
  rows:
    width: 400
    scheduler: ${model.multipliers.scheduler}
optimizer:
  lr: 5.0e-5
trainer:
  max_steps: ${if:${noise.sigma},2400000,24000000}
  batch_size: 1000
  validate_every: 48
  threads: null

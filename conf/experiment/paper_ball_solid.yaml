# @package _global_
# The published recipe: 300,000 epochs of 12 batches, on the ball as printed.
defaults:
  - override /system: ball_solid
  - override /model: published
  - override /loss: published
  - override /optimizer: adam
  - override /scheduler: constant

system:
  unit_quaternion: false
optimizer:
  lr: 5.0e-5
trainer:
  max_steps: 3600000
  batch_size: 1000
  validate_every: 12
  threads: null

# @package _global_
# Every schedule at two rates, with three seeds: python train.py experiment=schedule_sweep
defaults:
  - override /system: disk

model:
  symmetries: false  # its trials have their own schedule
trainer:
  max_steps: 3000
  validate_every: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scheduler: tuned,cosine,step,plateau,constant
      optimizer.lr: 3e-3,1e-2
      seed: 0,1,2

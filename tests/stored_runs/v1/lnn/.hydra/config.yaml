seed: 0
conclusions: true
system:
  name: double_pendulum
  _target_: nonholo.systems.double_pendulum.DoublePendulum
  file: null
  file_sha256: null
  samples:
    train: 300
    validation: 20
    test: 20
  masses:
  - 1.0
  - 1.0
  lengths:
  - 1.0
  - 1.0
  gravity: 9.8
  release:
  - 1.3463968515384828
  - 2.356194490192345
  start:
    theta1: 1.3463968515384828
    theta2: -2.356194490192345
    theta1_dot: 0
    theta2_dot: 0
  horizon: 0.2
noise:
  sigma: 0.0
  copies: 1
model:
  family: lnn
  steps: 30000
  scaled: true
  shortcuts: true
  affine: true
  symmetries: true
  friction: false
  energy:
    width: 4
    depth: 2
    activation: silu
    lr: null
    scheduler: null
  rows:
    width: 4
    depth: 2
    activation: silu
    lr: null
    scheduler: null
  multipliers: null
loss:
  name: next_step
  velocity_weight: 1.0
  force_weight: 1.0
  constraint_weight: 1.0
  step: 0.01
optimizer:
  name: soap
  lr: 0.01
  betas:
  - 0.95
  - 0.99
  refresh_every: 40
scheduler:
  name: tuned
  warmup: 100
  floor: 0.003
trainer:
  max_steps: 20
  max_time: null
  batch_size: 32
  validate_every: 500
  precision: 32
  accelerator: auto
  devices: 1
  num_nodes: 1
  threads: 1
callbacks:
  checkpoint_seconds: 10.0
  deviations: true
  progress_bar: true

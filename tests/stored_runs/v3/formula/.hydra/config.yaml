seed: 0
conclusions: true
system:
  name: particle
  _target_: nonholo.systems.particle.Particle
  file: null
  file_sha256: null
  samples:
    train: 300
    validation: 20
    test: 20
  mass: 1.0
  gravity: 9.81
  box:
    x:
    - -3
    - 3
    y:
    - -3
    - 3
    z:
    - -3
    - 3
    p_x:
    - -3
    - 3
    p_y:
    - -3
    - 3
  solve_for:
  - p_z
  start:
    x: 1
    y: 1
    z: 1
    p_x: 1
    p_y: 1
  horizon: 0.2
noise:
  sigma: 0.02
  copies: 10
model:
  family: formula
  steps: null
  scaled: true
  shortcuts: true
  affine: true
  symmetries: true
  friction: auto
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
  name: tuned
  velocity_weight: 1.0
  force_weight: 1.0
  constraint_weight: 1.0
  step: null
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
  max_steps: auto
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

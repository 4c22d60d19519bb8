seed: 0
conclusions: true
system:
  name: disk
  _target_: nonholo.systems.disk.Disk
  file: null
  file_sha256: null
  samples:
    train: 300
    validation: 20
    test: 20
  mass: 1.0
  radius: 1.0
  inertia: 0.5
  gravity: 9.81
  box:
    x:
    - -2.5
    - 2.5
    y:
    - -2.5
    - 2.5
    theta:
    - 0.23561944901923448
    - 0.5497787143782138
    psi:
    - 0
    - 6.283185307179586
    phi:
    - 0
    - 6.283185307179586
    p_theta:
    - -0.4
    - 0.4
    p_psi:
    - -0.273
    - -0.117
    p_phi:
    - 0.684
    - 1.596
  solve_for:
  - p_x
  - p_y
  start:
    x: 2
    y: 0
    theta: 0.39269908169872414
    psi: 0
    phi: 0
    p_theta: 0
    p_psi: -0.19396064544875893
    p_phi: 1.1456956696247431
  horizon: 0.2
noise:
  sigma: 0.0
  copies: 1
model:
  family: mechanical
  steps: 12500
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
  name: tuned
  velocity_weight: 1.0
  force_weight: 1.0
  constraint_weight: 1.0
  step: null
optimizer:
  name: adam
  lr: 0.003
  betas:
  - 0.9
  - 0.999
  refresh_every: null
scheduler:
  name: tuned
  warmup: 100
  floor: 0.003
trainer:
  max_steps: 5000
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

seed: 0
conclusions: true
system:
  name: trailers
  _target_: nonholo.systems.trailers.Trailers
  file: null
  file_sha256: null
  samples:
    train: 300
    validation: 20
    test: 20
  trailers: 2
  mass: 1.0
  inertia: 0.2
  length: 1.0
  stiffness: 0.5
  box:
    x:
    - -3
    - 3
    y:
    - -3
    - 3
    heading:
    - -3.141592653589793
    - 3.141592653589793
    bend:
    - -0.4
    - 0.4
    speed:
    - -1.5
    - 1.5
    turn_rate:
    - -1
    - 1
  start:
    x: 0
    y: 0
    heading: 0
    bend: 0.1
    speed: 1
    turn_rate: 0
  horizon: 0.2
noise:
  sigma: 0.02
  copies: 10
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

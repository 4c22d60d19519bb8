seed: 0
conclusions: true
system:
  name: appell
  _target_: nonholo.systems.appell.Appell
  file: null
  file_sha256: null
  samples:
    train: 300
    validation: 20
    test: 20
  mass: 1.0
  slope: 0.5
  stiffness: 1.0
  lift: 0.3
  box:
    x:
    - -2.5
    - 2.5
    y:
    - -2.5
    - 2.5
    z:
    - -1
    - 5
    speed:
    - 0.8
    - 3
    course:
    - -3.141592653589793
    - 3.141592653589793
  start:
    x: 1.2
    y: 0
    z: 0
    speed: 1.6
    course: 1.5707963267948966
  horizon: 0.2
noise:
  sigma: 0.0
  copies: 1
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

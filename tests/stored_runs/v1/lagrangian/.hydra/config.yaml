seed: 0
conclusions: true
system:
  name: robot
  _target_: nonholo.systems.robot.Robot
  file: null
  file_sha256: null
  samples:
    train: 300
    validation: 20
    test: 20
  mass: 5.0
  inertia: 0.1
  offset: 0.05
  wheel_radius: 0.05
  track: 0.3
  drag: 1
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
    speed:
    - -1.5
    - 1.5
    turn_rate:
    - -3
    - 3
    torque_left:
    - -0.2
    - 0.2
    torque_right:
    - -0.2
    - 0.2
  start:
    x: 0
    y: 0
    heading: 0
    speed: 0.2
    turn_rate: 0
    torque_left: 0.01
    torque_right: 0.03
  horizon: 0.2
noise:
  sigma: 0.0
  copies: 1
model:
  family: lagrangian
  steps: 18000
  scaled: true
  shortcuts: true
  affine: true
  symmetries: true
  friction: true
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
  multipliers:
    width: 64
    depth: 3
    activation: silu
    lr: null
    scheduler: null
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
  max_steps: 100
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

seed: 0
conclusions: false
system:
  coordinates: null
  angles: []
  inputs: []
  rate: null
  time: null
  run: null
  columns: null
  units: {}
  decimal: null
  sheet: null
  sensors: null
  input_path: null
  encoding: null
  body: null
  up: null
  topic: null
  markers: null
  likelihood: null
  roles: null
  side_by_side: null
  matrix: null
  flips: null
  name: recording
  path:
  - swing.csv
  file_sha256: d9c739600d0db89314805ba91d25c671051ff064a412070cc415d34463ec4fdb
  constraints: auto
  resmooth: true
  physics: null
  mass: null
noise:
  sigma: 0.0
  copies: 1
model:
  family: lagrangian
  steps: 16000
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
  max_steps: 3000
  max_time: null
  batch_size: 32
  validate_every: 500
  precision: 64
  accelerator: auto
  devices: 1
  num_nodes: 1
  threads: 1
callbacks:
  checkpoint_seconds: 10.0
  deviations: true
  progress_bar: true

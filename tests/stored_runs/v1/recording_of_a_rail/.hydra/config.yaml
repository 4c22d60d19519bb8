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
  name: recording
  path:
  - rail.csv
  file_sha256: b934dde307515d83316b01d2d3b8ddb7dae515a657e9cfc7012da723980bfa0e
  constraints: auto
  resmooth: true
  mass: null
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

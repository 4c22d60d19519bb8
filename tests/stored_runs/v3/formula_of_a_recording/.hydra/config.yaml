seed: 0
conclusions: true
system:
  coordinates: null
  angles:
  - heading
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
  - sleigh.csv
  file_sha256: 959d894f696c8459d9b8d83c31f9d4ae38a6f9b81a36dea71cdbd44a14d260ce
  constraints: auto
  resmooth: true
  physics: null
  mass: null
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
    width: 64
    depth: 2
    activation: silu
    lr: null
    scheduler: null
  rows:
    width: 64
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
  batch_size: 256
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

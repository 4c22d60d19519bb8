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
  name: recording
  path:
  - drive.csv
  file_sha256: 0357d3c629faefdf4f878e680b987b451315b9be6671d636c22795ac47e1343b
  constraints: auto
  resmooth: true
  mass:
  - 2.0
  - 2.0
  - 0.1
noise:
  sigma: 0.0
  copies: 1
model:
  family: mechanical
  steps: 18000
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

seed: 0
conclusions: true
system:
  coordinates: null
  angles: []
  inputs:
  - left
  - right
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
  - balancing.csv
  file_sha256: c71fdbde2fa59a408111d22eb95b431fe64bac1731aebf8f13e31890a633852a
  constraints: auto
  resmooth: true
  physics:
    lagrangian: null
    constraints: null
    forces:
      body_left: left
      body_right: right
    known: {}
    guess: {}
    bounds: {}
    rest: none
    hidden: {}
    states: {}
    sensors: {}
    rigid_body: null
    gravity: null
    urdf: '<robot name="robot">

      <link name="axle"/><link name="body"><inertial><origin xyz="0.0 0.0 0.29217750224963235"
      rpy="0.0 0.0 0.0"/><mass value="5.127324364025332"/><inertia ixx="0.17049736195256726"
      iyy="0.13639788956205381" izz="0.06819894478102691" ixy="0" ixz="0" iyz="0"/></inertial></link>

      <joint name="pitch" type="continuous"><parent link="axle"/><child link="body"/><origin
      xyz="0.0 0.0 0.0" rpy="0.0 0.0 0.0"/><axis xyz="0.0 1.0 0.0"/><limit lower="-9"
      upper="9" effort="999" velocity="99"/></joint>

      <link name="body_left_wheel"><inertial><origin xyz="0.0 0.0 0.0" rpy="0.0 0.0
      0.0"/><mass value="0.5106008256640571"/><inertia ixx="0.0013275621467265482"
      iyy="0.0025530041283202856" izz="0.0013275621467265482" ixy="0" ixz="0" iyz="0"/></inertial><collision><origin
      rpy="1.5708 0 0"/><geometry><cylinder radius="0.1" length="0.02"/></geometry></collision></link>

      <joint name="body_left" type="continuous"><parent link="body"/><child link="body_left_wheel"/><origin
      xyz="0.0 0.2 0.0" rpy="0.0 0.0 0.0"/><axis xyz="0.0 1.0 0.0"/><limit lower="-9"
      upper="9" effort="999" velocity="99"/></joint>

      <link name="body_right_wheel"><inertial><origin xyz="0.0 0.0 0.0" rpy="0.0 0.0
      0.0"/><mass value="0.4492026956239042"/><inertia ixx="0.0011679270086221508"
      iyy="0.002246013478119521" izz="0.0011679270086221508" ixy="0" ixz="0" iyz="0"/></inertial><collision><origin
      rpy="1.5708 0 0"/><geometry><cylinder radius="0.1" length="0.02"/></geometry></collision></link>

      <joint name="body_right" type="continuous"><parent link="body"/><child link="body_right_wheel"/><origin
      xyz="0.0 -0.2 0.0" rpy="0.0 0.0 0.0"/><axis xyz="0.0 1.0 0.0"/><limit lower="-9"
      upper="9" effort="999" velocity="99"/></joint>

      </robot>'
    joints: {}
    locked: {}
    base:
    - x
    - y
    - heading
    rolls:
    - body_left_wheel
    - body_right_wheel
    fit_links: null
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

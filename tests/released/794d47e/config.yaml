# Every key and every group's option, each key with a value that the release accepts for it.
train:
  seed: 0
  conclusions: true
  resume: null
evaluate:
  run: null
  start: null
  horizon: null
  recording: null
  reading: null
  output: null
  system_file: null
options:
  callbacks=default:
    callbacks.checkpoint_seconds: 10.0
    callbacks.deviations: true
    callbacks.progress_bar: true
  callbacks=quiet:
    callbacks.checkpoint_seconds: 10.0
    callbacks.deviations: true
    callbacks.progress_bar: false
  experiment=lnn_tutorial:
    model.scaled: false
    model.shortcuts: false
    model.symmetries: false
    model.energy.width: 128
    model.energy.depth: 2
    model.energy.activation: softplus
    optimizer.lr: 0.001
    scheduler.warmup: 0
    scheduler.milestones: [0.3333333333333333, 0.6666666666666666]
    scheduler.factors: [0.3, 0.1]
    trainer.max_steps: 150000
    trainer.batch_size: 1500
    trainer.validate_every: 100
    trainer.threads: null
  experiment=paper_ball_hollow:
    system.unit_quaternion: false
    optimizer.lr: 5.0e-05
    trainer.max_steps: 3600000
    trainer.batch_size: 1000
    trainer.validate_every: 12
    trainer.threads: null
  experiment=paper_ball_solid:
    system.unit_quaternion: false
    optimizer.lr: 5.0e-05
    trainer.max_steps: 3600000
    trainer.batch_size: 1000
    trainer.validate_every: 12
    trainer.threads: null
  experiment=paper_disk:
    model.affine: false
    model.energy.width: 200
    model.multipliers.width: 300
    model.multipliers.scheduler.name: step
    model.multipliers.scheduler.warmup: 0
    model.multipliers.scheduler.milestones: [7200000, 14400000]
    model.multipliers.scheduler.factors: [0.4, 0.2]
    model.rows.width: 400
    model.rows.scheduler: ${model.multipliers.scheduler}
    optimizer.lr: 5.0e-05
    trainer.max_steps: ${if:${noise.sigma},2400000,24000000}
    trainer.batch_size: 1000
    trainer.validate_every: 48
    trainer.threads: null
  experiment=paper_particle:
    model.affine: false
    model.energy.width: 270
    model.multipliers.width: 270
    model.rows.width: 50
    model.rows.lr: 3.0e-06
    optimizer.lr: 5.0e-05
    trainer.max_steps: 300000
    trainer.batch_size: 5000
    trainer.validate_every: 1
    trainer.threads: null
  experiment=schedule_sweep:
    model.symmetries: false
    trainer.max_steps: 3000
    trainer.validate_every: 100
  hydra/launcher=parallel:
    hydra.launcher.n_jobs: -1
    hydra.launcher.batch_size: 1
  hydra/launcher=slurm:
    hydra.launcher.partition: null
    hydra.launcher.timeout_min: 60
    hydra.launcher.nodes: ${trainer.num_nodes}
    hydra.launcher.tasks_per_node: ${trainer.devices}
    hydra.launcher.cpus_per_task: 1
    hydra.launcher.gpus_per_node: null
    hydra.launcher.max_num_timeout: 100
    hydra.launcher.additional_parameters.requeue: true
  loss=derivative:
    loss.name: derivative
    loss.velocity_weight: 1.0
    loss.force_weight: 1.0
    loss.constraint_weight: 1.0
  loss=next_step:
    loss.name: next_step
    loss.velocity_weight: 1.0
    loss.force_weight: 1.0
    loss.constraint_weight: 1.0
    loss.step: 0.01
  loss=published:
    loss.name: published
    loss.velocity_weight: 1.0
    loss.force_weight: 1.0
    loss.constraint_weight: 1.0
  loss=tuned:
    loss.name: tuned
    loss.velocity_weight: 1.0
    loss.force_weight: 1.0
    loss.constraint_weight: 1.0
  model=auto:
    model.family: auto
    model.steps: 18000
    model.scaled: true
    model.shortcuts: true
    model.affine: true
    model.symmetries: true
    model.friction: auto
    model.energy.width: 64
    model.energy.depth: 2
    model.energy.activation: silu
    model.energy.lr: null
    model.rows.width: 64
    model.rows.depth: 2
    model.rows.activation: silu
    model.rows.lr: null
    model.multipliers.width: 64
    model.multipliers.depth: 3
    model.multipliers.activation: silu
    model.multipliers.lr: null
  model=lagrangian:
    model.family: lagrangian
    model.steps: 16000
    model.scaled: true
    model.shortcuts: true
    model.affine: true
    model.symmetries: true
    model.friction: auto
    model.energy.width: 64
    model.energy.depth: 2
    model.energy.activation: silu
    model.energy.lr: null
    model.rows.width: 64
    model.rows.depth: 2
    model.rows.activation: silu
    model.rows.lr: null
  model=lnn:
    model.family: lnn
    model.steps: 30000
    model.scaled: true
    model.shortcuts: true
    model.affine: true
    model.symmetries: true
    model.friction: auto
    model.energy.width: 64
    model.energy.depth: 2
    model.energy.activation: silu
    model.energy.lr: null
    model.rows.width: 64
    model.rows.depth: 2
    model.rows.activation: silu
    model.rows.lr: null
  model=mechanical:
    model.family: mechanical
    model.steps: 12500
    model.scaled: true
    model.shortcuts: true
    model.affine: true
    model.symmetries: true
    model.friction: auto
    model.energy.width: 64
    model.energy.depth: 2
    model.energy.activation: silu
    model.energy.lr: null
    model.rows.width: 64
    model.rows.depth: 2
    model.rows.activation: silu
    model.rows.lr: null
  model=published:
    model.family: three_network
    model.steps: 300000
    model.scaled: false
    model.shortcuts: false
    model.affine: true
    model.symmetries: false
    model.friction: false
    model.energy.width: 200
    model.energy.depth: 2
    model.energy.activation: tanh
    model.energy.lr: null
    model.rows.width: 50
    model.rows.depth: 2
    model.rows.activation: tanh
    model.rows.lr: null
    model.multipliers.width: 200
    model.multipliers.depth: 2
    model.multipliers.activation: tanh
    model.multipliers.lr: null
  model=three_network:
    model.family: three_network
    model.steps: 18000
    model.scaled: true
    model.shortcuts: true
    model.affine: true
    model.symmetries: true
    model.friction: auto
    model.energy.width: 64
    model.energy.depth: 2
    model.energy.activation: silu
    model.energy.lr: null
    model.rows.width: 64
    model.rows.depth: 2
    model.rows.activation: silu
    model.rows.lr: null
    model.multipliers.width: 64
    model.multipliers.depth: 3
    model.multipliers.activation: silu
    model.multipliers.lr: null
  noise=off:
    noise.sigma: 0.0
    noise.copies: 1
  noise=on:
    noise.sigma: 0.02
    noise.copies: 10
  optimizer=adam:
    optimizer.name: adam
    optimizer.lr: 0.003
    optimizer.betas: [0.9, 0.999]
  optimizer=soap:
    optimizer.name: soap
    optimizer.lr: 0.01
    optimizer.betas: [0.95, 0.99]
    optimizer.refresh_every: 40
  scheduler=constant:
    scheduler.name: constant
    scheduler.warmup: 0
  scheduler=cosine:
    scheduler.name: cosine
    scheduler.warmup: 100
    scheduler.floor: 0.0
  scheduler=plateau:
    scheduler.name: plateau
    scheduler.warmup: 100
    scheduler.factor: 0.3
    scheduler.patience: 2
    scheduler.floor: 0.0001
  scheduler=step:
    scheduler.name: step
    scheduler.warmup: 100
    scheduler.milestones: [0.5, 0.75, 0.9]
    scheduler.factors: [0.1, 0.01, 0.001]
  scheduler=tuned:
    scheduler.name: tuned
    scheduler.warmup: 100
    scheduler.floor: 0.003
  system=ball_hollow:
    system.name: ball_hollow
    system._target_: nonholo.systems.ball.Ball
    system.mass: 1.0
    system.radius: 1.0
    system.inertia: 0.6666666666666666
    system.table_rate: 2.0
    system.unit_quaternion: true
    system.samples.train: 12000
    system.samples.validation: 3000
    system.samples.test: 5000
    system.box.x: [-1.25, 1.25]
    system.box.y: [-1.25, 1.25]
    system.box.e0: [-1, 1]
    system.box.e1: [-1, 1]
    system.box.e2: [-1, 1]
    system.box.e3: [-1, 1]
    system.box.p_e0: [-1.5, 1.5]
    system.box.p_e1: [-1.5, 1.5]
    system.box.p_e2: [-1.5, 1.5]
    system.box.p_e3: [-1.5, 1.5]
    system.solve_for: [p_x, p_y]
    system.start.x: 0.0264
    system.start.y: 0.1283
    system.start.e0: 0.2644
    system.start.e1: 0.962
    system.start.e2: -0.0423
    system.start.e3: -0.0535
    system.start.p_e0: -0.1993
    system.start.p_e1: 0.0486
    system.start.p_e2: -0.1246
    system.start.p_e3: -0.0131
    system.horizon: ${if:${.unit_quaternion},10.0,3.0}
  system=ball_solid:
    system.name: ball_solid
    system._target_: nonholo.systems.ball.Ball
    system.mass: 1.0
    system.radius: 1.0
    system.inertia: 0.4
    system.table_rate: 2.0
    system.unit_quaternion: true
    system.samples.train: 12000
    system.samples.validation: 3000
    system.samples.test: 5000
    system.box.x: [-1.25, 1.25]
    system.box.y: [-1.25, 1.25]
    system.box.e0: [-1, 1]
    system.box.e1: [-1, 1]
    system.box.e2: [-1, 1]
    system.box.e3: [-1, 1]
    system.box.p_e0: [-1.5, 1.5]
    system.box.p_e1: [-1.5, 1.5]
    system.box.p_e2: [-1.5, 1.5]
    system.box.p_e3: [-1.5, 1.5]
    system.solve_for: [p_x, p_y]
    system.start.x: 0.0264
    system.start.y: 0.1283
    system.start.e0: 0.2644
    system.start.e1: 0.962
    system.start.e2: -0.0423
    system.start.e3: -0.0535
    system.start.p_e0: -0.1993
    system.start.p_e1: 0.0486
    system.start.p_e2: -0.1246
    system.start.p_e3: -0.0131
    system.horizon: ${if:${.unit_quaternion},10.0,3.0}
  system=disk:
    system.name: disk
    system._target_: nonholo.systems.disk.Disk
    system.mass: 1.0
    system.radius: 1.0
    system.inertia: 0.5
    system.gravity: 9.81
    system.samples.train: 48000
    system.samples.validation: 3000
    system.samples.test: 5000
    system.box.x: [-2.5, 2.5]
    system.box.y: [-2.5, 2.5]
    system.box.theta: [0.23561944901923448, 0.5497787143782138]
    system.box.psi: [0, 6.283185307179586]
    system.box.phi: [0, 6.283185307179586]
    system.box.p_theta: [-0.4, 0.4]
    system.box.p_psi: [-0.273, -0.117]
    system.box.p_phi: [0.684, 1.596]
    system.solve_for: [p_x, p_y]
    system.start.x: 2
    system.start.y: 0
    system.start.theta: 0.39269908169872414
    system.start.psi: 0
    system.start.phi: 0
    system.start.p_theta: 0
    system.start.p_psi: -0.19396064544875893
    system.start.p_phi: 1.1456956696247431
    system.horizon: 10.0
  system=double_pendulum:
    system.name: double_pendulum
    system._target_: nonholo.systems.double_pendulum.DoublePendulum
    system.masses: [1.0, 1.0]
    system.lengths: [1.0, 1.0]
    system.gravity: 9.8
    system.release: [1.3463968515384828, 2.356194490192345]
    system.samples.train: 1500
    system.samples.validation: 300
    system.samples.test: 1500
    system.start.theta1: 1.3463968515384828
    system.start.theta2: -2.356194490192345
    system.start.theta1_dot: 0
    system.start.theta2_dot: 0
    system.horizon: 5.0
  system=particle:
    system.name: particle
    system._target_: nonholo.systems.particle.Particle
    system.mass: 1.0
    system.gravity: 9.81
    system.samples.train: 5000
    system.samples.validation: 2000
    system.samples.test: 5000
    system.box.x: [-3, 3]
    system.box.y: [-3, 3]
    system.box.z: [-3, 3]
    system.box.p_x: [-3, 3]
    system.box.p_y: [-3, 3]
    system.solve_for: [p_z]
    system.start.x: 1
    system.start.y: 1
    system.start.z: 1
    system.start.p_x: 1
    system.start.p_y: 1
    system.horizon: 1.0
  system=recording:
    system.name: recording
    system.path: null
    system.coordinates: null
    system.angles: []
    system.inputs: []
    system.constraints: auto
    system.mass: null
    system.resmooth: true
    system.rate: null
    system.time: null
    system.run: null
    system.columns: null
    system.units: null
    system.decimal: null
    system.sheet: null
  system=robot:
    system.name: robot
    system._target_: nonholo.systems.robot.Robot
    system.mass: 5.0
    system.inertia: 0.1
    system.offset: 0.05
    system.wheel_radius: 0.05
    system.track: 0.3
    system.drag: 0.0
    system.samples.train: 12000
    system.samples.validation: 3000
    system.samples.test: 5000
    system.box.x: [-3, 3]
    system.box.y: [-3, 3]
    system.box.heading: [-3.141592653589793, 3.141592653589793]
    system.box.speed: [-1.5, 1.5]
    system.box.turn_rate: [-3, 3]
    system.box.torque_left: [-0.2, 0.2]
    system.box.torque_right: [-0.2, 0.2]
    system.start.x: 0
    system.start.y: 0
    system.start.heading: 0
    system.start.speed: 0.2
    system.start.turn_rate: 0
    system.start.torque_left: 0.01
    system.start.torque_right: 0.03
    system.horizon: 5.0
  system=trailers:
    system.name: trailers
    system._target_: nonholo.systems.trailers.Trailers
    system.trailers: 2
    system.mass: 1.0
    system.inertia: 0.2
    system.length: 1.0
    system.stiffness: 0.5
    system.samples.train: 24000
    system.samples.validation: 2000
    system.samples.test: 2000
    system.box.x: [-3, 3]
    system.box.y: [-3, 3]
    system.box.heading: [-3.141592653589793, 3.141592653589793]
    system.box.bend: [-0.4, 0.4]
    system.box.speed: [-1.5, 1.5]
    system.box.turn_rate: [-1, 1]
    system.start.x: 0
    system.start.y: 0
    system.start.heading: 0
    system.start.bend: 0.1
    system.start.speed: 1
    system.start.turn_rate: 0
    system.horizon: 2.0
  trainer=cpu:
    trainer.max_steps: auto
    trainer.max_time: null
    trainer.batch_size: 256
    trainer.validate_every: 500
    trainer.precision: 32
    trainer.accelerator: cpu
    trainer.devices: 1
    trainer.num_nodes: 1
    trainer.threads: 1
  trainer=ddp:
    trainer.max_steps: auto
    trainer.max_time: null
    trainer.batch_size: 256
    trainer.validate_every: 500
    trainer.precision: 32
    trainer.accelerator: auto
    trainer.devices: 2
    trainer.num_nodes: 1
    trainer.threads: 1
  trainer=default:
    trainer.max_steps: auto
    trainer.max_time: null
    trainer.batch_size: 256
    trainer.validate_every: 500
    trainer.precision: 32
    trainer.accelerator: auto
    trainer.devices: 1
    trainer.num_nodes: 1
    trainer.threads: 1
  trainer=gpu:
    trainer.max_steps: auto
    trainer.max_time: null
    trainer.batch_size: 256
    trainer.validate_every: 500
    trainer.precision: 32
    trainer.accelerator: gpu
    trainer.devices: 1
    trainer.num_nodes: 1
    trainer.threads: 1

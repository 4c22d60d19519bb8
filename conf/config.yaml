defaults:
  - _self_
  - system: particle
  - model: auto
  - loss: tuned
  - optimizer: soap
  - scheduler: tuned
  - noise: "off"  # quoted, or YAML reads a boolean
  - trainer: default
  - callbacks: default
  # A schedule for one network alone: scheduler@model.rows.scheduler=step
  - scheduler@model.energy.scheduler: null
  - scheduler@model.rows.scheduler: null
  - scheduler@model.multipliers.scheduler: null
  - experiment: null

seed: 0
conclusions: true  # find formulas, and whether the constraints are holonomic
resume: null  # a run folder, or auto to carry on if hydra.run.dir already holds a run

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S}_${system.name}_${token:}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S}_sweep_${token:}
    subdir: ${hydra.job.num}
  callbacks:
    sweep:
      _target_: nonholo.cli.sweep.Sweep
  job:
    name: nonholo
    chdir: false
  # nonholo writes .hydra/ itself, once it knows that no run is being overwritten.
  output_subdir: null
  job_logging:
    root:
      level: WARNING
      handlers: [console]
    handlers:
      file:
        delay: true

defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run: null  # the run folder
start: null  # changes to the test start, such as start='{x: 0.5, p_y: 1}'
horizon: null  # seconds
recording: null  # a new recording to score the model on, read as the run's own was
reading: null  # changes to how it is read, such as reading='{rate: 120}'
output: null  # the folder to write to; see docs/evaluation.md for the default
system_file: null  # where a system of your own is now, if its file has moved or changed

hydra:
  run:
    dir: .
  output_subdir: null
  job:
    name: nonholo
    chdir: false

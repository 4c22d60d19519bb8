# Data parallel: on GPUs where there are enough of them, otherwise on CPU processes.
defaults:
  - default
  - _self_

devices: 2

# A sweep's jobs as a SLURM array, one task for each device. Add resume=auto, so that a job that
# is requeued carries on.
defaults:
  - submitit_slurm

partition: null
timeout_min: 60
nodes: ${trainer.num_nodes}
tasks_per_node: ${trainer.devices}
cpus_per_task: 1
gpus_per_node: null  # on GPUs, the same as trainer.devices
max_num_timeout: 100  # how often a job that reaches its time limit is requeued
additional_parameters:
  requeue: true

#!/usr/bin/env bash
# One run on several GPUs that survives pre-emption and the time limit. With the environment that
# has nonholo-train activated:
#   sbatch scripts/train.sbatch system=disk
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 scripts/train.sbatch system=disk
#SBATCH --job-name=nonholo
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -u

# Named by the job, not the clock, so that a requeued job finds its run.
run=${RUN:-outputs/slurm_$SLURM_JOB_ID}

# Requeuing sends SIGTERM to every task, on which they write last.ckpt.
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1
trap : TERM

srun --kill-on-bad-exit=1 nonholo-train trainer=ddp trainer.accelerator=gpu \
  "trainer.devices=$SLURM_NTASKS_PER_NODE" "trainer.num_nodes=$SLURM_JOB_NUM_NODES" \
  resume=auto "hydra.run.dir='$run'" "$@" &
step=$!
# A trapped signal interrupts wait, so wait until the step has really ended.
while wait "$step"; status=$?; kill -0 "$step" 2>/dev/null; do :; done
exit "$status"

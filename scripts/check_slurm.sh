#!/usr/bin/env bash
# Requeues a two-task batch job and a sweep's job midway on a one-node SLURM, and compares each
# with an unbroken run. Needs what local_slurm.sh needs, two cores, and nonholo-train on the PATH.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
echo "Working in $work"
cd "$work"
"$scripts/local_slurm.sh" start slurm
trap '"$scripts/local_slurm.sh" stop "$work/slurm"' EXIT
export SLURM_CONF=$work/slurm/slurm.conf
settings=(noise=on trainer.max_steps=3000 trainer.accelerator=cpu)

requeue_midway() { # RUN_FOLDER COMMAND...: the command gets the job's id as its last argument
  local folder=$1 job
  shift
  timeout 300 bash -c "until [[ -f $folder/checkpoints/last.ckpt ]]; do sleep 0.2; done"
  sleep 1
  job=$(squeue -h -t RUNNING -o %i)
  "$@" "$job"
  until [[ $(squeue -h -j "$job" -o %T) == PENDING ]]; do sleep 1; done
  scontrol update "JobId=$job" StartTime=now
}

same_weights() {
  python - "$@" <<'PYTHON'
import sys, torch
first, second = (torch.load(f"{run}/checkpoints/last.ckpt")["state_dict"] for run in sys.argv[1:])
sys.exit(not all(torch.equal(first[key], second[key]) for key in first))
PYTHON
}

# This node has no GPUs. USR1 is what SLURM sends before the time limit.
sed /--gpus-per-node/d "$scripts/train.sbatch" >cpu.sbatch
RUN=batch sbatch --ntasks-per-node=2 --output=batch.log cpu.sbatch "${settings[@]}"
requeue_midway batch scancel --batch --signal=USR1
while [[ -n $(squeue -h) ]]; do sleep 1; done
grep "from step" batch.log
nonholo-train trainer=ddp "${settings[@]}" hydra.run.dir=batch_unbroken >/dev/null
same_weights batch batch_unbroken
echo "The requeued batch job equals an unbroken run."

nonholo-train -m hydra/launcher=slurm resume=auto "${settings[@]}" hydra.sweep.dir=sweep &
requeue_midway sweep/0 scontrol requeue
wait $!
grep -rh --include='*.out' "from step" sweep/.submitit
nonholo-train "${settings[@]}" hydra.run.dir=sweep_unbroken >/dev/null
same_weights sweep/0 sweep_unbroken
echo "The requeued sweep job equals an unbroken run."

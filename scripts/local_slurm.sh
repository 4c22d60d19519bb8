#!/usr/bin/env bash
# A one-node SLURM on loopback, for trying the launcher and the batch script. It needs root and
# Debian's slurmctld, slurmd, slurm-client and munge, and keeps everything in DIR.
#   scripts/local_slurm.sh start DIR && export SLURM_CONF=DIR/slurm.conf
#   scripts/local_slurm.sh stop DIR
set -euo pipefail
if [[ $# -ne 2 || ! $1 =~ ^(start|stop)$ ]]; then
  echo "usage: $0 start|stop DIR" >&2
  exit 2
fi
dir=$(realpath -m "$2")
export SLURM_CONF=$dir/slurm.conf

if [[ $1 == stop ]]; then
  scancel --me || true
  for daemon in slurmd slurmctld munged; do
    kill "$(cat "$dir/$daemon.pid")" || true
  done
  exit 0
fi

for program in munged mungekey slurmctld slurmd sbatch; do
  if ! command -v "$program" >/dev/null; then
    echo "error: $program is missing. Run: apt-get install slurmctld slurmd slurm-client munge" >&2
    exit 1
  fi
done
mkdir -p "$dir"/{state,spool}
node=$(hostname -s)
cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$dir/munge.socket,cred_expire=10
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2
ReturnToService=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=local Nodes=ALL Default=YES State=UP
CONF

[[ -f $dir/munge.key ]] || mungekey --create --keyfile="$dir/munge.key"
munged --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" \
  --pid-file="$dir/munged.pid" --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
slurmctld
slurmd -N "$node"
for _ in {1..30}; do
  if [[ $(sinfo -h -o %T 2>/dev/null) == idle ]]; then
    echo "SLURM is up: export SLURM_CONF=$SLURM_CONF"
    exit 0
  fi
  sleep 1
done
echo "error: the node did not come up. See the logs in $dir." >&2
exit 1

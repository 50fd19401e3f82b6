#!/usr/bin/env bash
# Run `demo` through a one-node Slurm on loopback and check that it scores the same as a local run.
# Needs root, `make setup`, and Debian's slurmctld, slurmd, slurm-client and munge. Arguments are Hydra overrides.
set -euo pipefail
bin="$(cd "$(dirname "$0")/.." && pwd)/.venv/bin"
"$bin/pip" install --quiet --constraint "$bin/../../constraints.txt" snakemake-executor-plugin-slurm

work=$(mktemp -d)
chmod 755 "$work"
daemons=()
stop() {
  scancel --me 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
}
trap stop EXIT
mkdir "$work"/{state,spool,local,cluster}
echo "Working in $work"

export SLURM_CONF="$work/slurm.conf"
host=$(hostname -s)
cat > "$SLURM_CONF" <<EOF
ClusterName=cdlearn
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=chosen Nodes=ALL State=UP
EOF

# The executor drops SLURM_CONF from its jobs' environment, so these wrappers put it back.
mkdir "$work/bin"
for tool in sbatch scancel scontrol sinfo squeue srun; do
  printf '#!/bin/sh\nSLURM_CONF="%s" exec "%s" "$@"\n' "$SLURM_CONF" "$(command -v $tool)" > "$work/bin/$tool"
  chmod +x "$work/bin/$tool"
done
# This cluster has no accounting database, so it must look like one without sacct.
printf '#!/bin/sh\ntest "$1" != sacct && command -v "$1"\n' > "$work/bin/which"
chmod +x "$work/bin/which"
export PATH="$work/bin:$PATH"

mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --socket "$work/munge.socket" --key-file "$work/munge.key" \
  --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" > "$work/munge.log" 2>&1 &
daemons+=($!)
sleep 1
for daemon in slurmctld slurmd; do
  $daemon -D > "$work/$daemon.log" 2>&1 &
  daemons+=($!)
done
timeout 60 bash -c 'until sinfo --noheader --format %t 2>/dev/null | grep -qx idle; do sleep 1; done'

echo "not a checkpoint" > "$work/cluster/hpc_ckpt_1.ckpt"
title='My $HOME `study`; "one"'
(cd "$work/cluster" && "$bin/cdlearn" run --slurm --partition chosen experiment=demo "title='$title'" "$@")
completed=$(squeue --noheader --states COMPLETED --partition chosen | wc -l)
grep -qF 'My $HOME `study`;' "$work/cluster/results/demo/report.html"
(cd "$work/local" && "$bin/cdlearn" run experiment=demo "$@")
test "$completed" -gt 0
diff <(grep -v fit_seconds "$work/cluster/results/demo/scores.csv") <(grep -v fit_seconds "$work/local/results/demo/scores.csv")
echo "Slurm completed $completed jobs, and the scores equal the local run's."

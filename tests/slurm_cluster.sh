#!/usr/bin/env bash
# A one-node Slurm on this machine's loopback, with its own key, ports and state, all in DIR.
#
#   tests/slurm_cluster.sh start DIR && export SLURM_CONF=DIR/slurm.conf
#   tests/slurm_cluster.sh stop DIR
#
# It needs Debian's munge, slurmctld, slurmd and slurm-client. The node claims 4 cores and a GPU, whatever it has.
# Jobs in the partition "urgent" pre-empt those in "main" and "graphics".
set -euo pipefail
if [[ $# != 2 || ($1 != start && $1 != stop) ]]; then
  sed -n '2,8s/^# \?//p' "$0" >&2
  exit 2
fi
dir=$(realpath --canonicalize-missing "$2")
export SLURM_CONF=$dir/slurm.conf PATH=$PATH:/usr/sbin

# within SECONDS COMMAND...
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

node_is_idle() { [[ $(sinfo --noheader --partition main --format %T 2>/dev/null) == idle ]]; }
queue_is_empty() { [[ -z $(squeue --noheader 2>/dev/null) ]]; }
has_ended() { ! grep -qsF "$dir" "/proc/$1/cmdline"; }

stop() {
  [[ -f $SLURM_CONF ]] || return 0
  if scontrol ping >/dev/null 2>&1; then
    scancel --me
    within 20 queue_is_empty || true
  fi
  for daemon in slurmd slurmctld munged; do
    if pid=$(cat "$dir/$daemon.pid" 2>/dev/null) && ! has_ended "$pid"; then
      kill "$pid"
      within 20 has_ended "$pid" || kill -9 "$pid"
    fi
  done
}

start() {
  mkdir -p "$dir/state" "$dir/spool"
  read -r controller_port node_port < <(python3 -c '
import socket
print(*[one.getsockname()[1] for one in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]])')
  cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
AuthInfo=socket=$dir/munge.socket,cred_expire=5
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
KillWait=5
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES
PartitionName=graphics Nodes=ALL
PartitionName=urgent Nodes=ALL PriorityTier=2
END
  echo "Name=gpu File=/dev/null" >"$dir/gres.conf"
  (umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
  # --force, as munged objects to a socket in a private folder such as pytest's.
  munged --force --key-file "$dir/munge.key" --socket "$dir/munge.socket" --pid-file "$dir/munged.pid" \
    --log-file "$dir/munged.log" --seed-file "$dir/munged.seed"
  slurmctld -c -f "$SLURM_CONF"
  slurmd -N localhost -f "$SLURM_CONF"
  within 60 node_is_idle
}

trap '[[ $? == 0 ]] || { tail "$dir"/*.log >&2; stop; }' EXIT
"$1"

#!/usr/bin/env bash
# A one-node Slurm on loopback, from Debian's slurmctld, slurmd, slurm-client and munge.
#
#     tests/cluster/slurm.sh start DIR && . DIR/env
#     tests/cluster/slurm.sh stop DIR
#
# Its two GPUs are stand-ins. no_gpu_env keeps Slurm from telling jobs that they have a CUDA
# device, so they train on the CPU; a job that is told so, and cannot see it, fails.
set -euo pipefail
PATH=$PATH:/usr/sbin
mkdir -p "${2:?usage: slurm.sh start|stop DIR}"
dir=$(realpath "$2")
export SLURM_CONF=$dir/slurm.conf

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

start() {
    local host
    host=$(hostname -s)
    mkdir -p "$dir"/{state,spool,bin}
    cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$dir/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:standin:2
PartitionName=main Nodes=$host Default=YES MaxTime=INFINITE State=UP
PartitionName=other Nodes=$host MaxTime=INFINITE State=UP
CONF
    printf 'Name=gpu Type=standin File=/dev/%s Flags=no_gpu_env\n' null zero >"$dir/gres.conf"
    # Snakemake's plugin drops SLURM_CONF before it calls srun.
    printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$dir/bin/srun"
    chmod +x "$dir/bin/srun"
    printf 'export SLURM_CONF=%q PATH=%q:$PATH\n' "$SLURM_CONF" "$dir/bin" >"$dir/env"

    (umask 077 && head -c 1024 /dev/urandom >"$dir/munge.key")
    munged --force --socket "$dir/munge.sock" --key-file "$dir/munge.key" \
        --pid-file "$dir/munged.pid" --log-file "$dir/munged.log" --seed-file "$dir/munged.seed"
    slurmctld -c
    slurmd
    for _ in {1..60}; do
        [[ $(sinfo --noheader --partition main --format %t 2>/dev/null) == idle ]] && return
        sleep 0.5
    done
    tail "$dir"/slurm*.log >&2
    stop
    return 1
}

stop() {
    timeout 20 scancel --user "$(id -un)" || true
    for name in slurmd slurmctld munged; do
        [[ -s $dir/$name.pid ]] || continue
        kill "$(<"$dir/$name.pid")" || continue
        for _ in {1..100}; do [[ -e $dir/$name.pid ]] && sleep 0.1; done || true
    done
}

case $1 in
start | stop) "$1" ;;
*) echo "usage: slurm.sh start|stop DIR" >&2 && exit 2 ;;
esac

# snakemake --profile slurm
# The account, the partition and the type of GPU go in the study: see docs/clusters.md.
executor: slurm
jobs: 100
local-cores: 2 # for downloads and figures, on a login node that others share
retries: 3 # each carries on from the last, with more memory and time
latency-wait: 60
slurm-status-command: squeue # sacct hangs on a cluster without accounting
slurm-init-seconds-before-status-checks: 10

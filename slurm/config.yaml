# snakemake --profile slurm
executor: slurm
jobs: 100
retries: 2 # each asks for more memory and time
latency-wait: 60
slurm-status-command: squeue # sacct hangs on a cluster without accounting

# Where your cluster needs them:
# default-resources:
#   slurm_account: my-account
#   slurm_partition: gpu
